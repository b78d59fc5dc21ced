package task

import "time"

// TokenRequest asks for a token of the API on TCP.
type TokenRequest struct {
	Name string `json:"name"`
	// Access is the most that its tasks may have. Default: write.
	Access Access `json:"access,omitempty"`
	// Dirs are where its tasks may work; the first is the default. Default: the caller's directory.
	Dirs []string `json:"dirs,omitempty"`
	// Budget covers all of its tasks together, for its whole life.
	Budget
}

// Token is a remote caller's right to delegate, less its secret.
type Token struct {
	ID string `json:"id"`
	TokenRequest
	// SpentUSD is the part of its tasks' cost that is known.
	SpentUSD    float64   `json:"spent_usd"`
	SpentTokens int64     `json:"spent_tokens"`
	CreatedAt   time.Time `json:"created_at"`
}

// TokenReply is one token.
type TokenReply struct {
	Token Token `json:"token"`
	// Secret is given once, when the token is made.
	Secret string `json:"secret,omitempty"`
}

// TokensReply lists the tokens, oldest first.
type TokensReply struct {
	Tokens []Token `json:"tokens"`
}

// RevokeRequest names a token, by its name or its id.
type RevokeRequest struct {
	Token string `json:"token"`
}
