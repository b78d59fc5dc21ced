package task

// Headers of the HTTP API, by which a client says who calls. A caller inside a
// task is that task, whatever its headers say.
const (
	// HeaderSession names the session, URL-escaped. Default: the directory's project.
	HeaderSession = "Errand-Session"
	// HeaderDir is the caller's working directory, URL-escaped.
	HeaderDir = "Errand-Dir"
	// HeaderEnv is the caller's environment: entries joined by NUL, in base64.
	HeaderEnv = "Errand-Env"
	// HeaderVia is the Via by which the caller came.
	HeaderVia = "Errand-Via"
	// HeaderHost names the coding agent that calls, like its harness.
	HeaderHost = "Errand-Host"
	// HeaderAccess lowers the most Access that the caller may use.
	HeaderAccess = "Errand-Access"
	// HeaderVersion, if sent, must be the daemon's own version.
	HeaderVersion = "Errand-Version"
	// HeaderReceipt set to "manual" promises a Receipt for the notices in the reply.
	HeaderReceipt = "Errand-Receipt"
	// HeaderCursor, on an event stream, is the cursor after which the stream starts.
	HeaderCursor = "Errand-Cursor"
)

// Via is the front end through which a caller came. It sets the default access.
type Via string

// The front ends.
const (
	ViaAPI Via = "api"
	ViaCLI Via = "cli" // a person: commands get full access by default
	ViaMCP Via = "mcp" // a host's model: capped by limits.mcp_access
)
