// Package text holds the few operations that Errand applies to text from users
// and models: cutting it to size, making it safe to show, and naming a near miss.
package text

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Head returns the longest prefix of s that has at most limit bytes and ends
// between characters.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for end := limit; end >= 0 && limit-end < utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:max(limit, 0)] // Stray bytes, which are part of no character.
}

// Tail returns the longest suffix of s that has at most limit bytes and starts
// between characters.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	start := len(s) - max(limit, 0)
	for skipped := 1; start < len(s) && skipped < utf8.UTFMax && !utf8.RuneStart(s[start]); skipped++ {
		start++
	}
	return s[start:]
}

// Clip is Head, with an ellipsis in the place of what was cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return Head(s, limit-len("…")) + "…"
}

// Abridge keeps about limit bytes from the two ends of s, and says how much it left out.
func Abridge(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	head, tail := Head(s, limit/2), Tail(s, limit/2)
	return fmt.Sprintf("%s\n\n[… %d bytes left out …]\n\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Line folds s onto one line of at most limit characters.
func Line(s string, limit int) string {
	folded := []rune(strings.Join(strings.Fields(Head(strings.TrimSpace(s), 8*limit)), " "))
	return string(folded[:min(limit, len(folded))])
}

// Title is Line, but cuts between words where it can, and ends in an ellipsis if it has cut.
func Title(s string, limit int) string {
	folded := []rune(Line(s, limit+1))
	if len(folded) <= limit {
		return string(folded)
	}
	kept := string(folded[:limit])
	if space := strings.LastIndexByte(kept, ' '); space > len(kept)/2 {
		return strings.TrimRight(kept[:space], ",;:") + "…"
	}
	return string(folded[:limit-1]) + "…"
}

// Safe returns s with every character that could drive a terminal written as a
// visible escape. Tabs and line ends stay; CRLF becomes LF.
func Safe(s string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		switch {
		case r == '\n' || r == '\t':
			safe.WriteRune(r)
		case unicode.IsControl(r):
			fmt.Fprintf(&safe, `\x%02x`, r)
		case unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// colourCode matches a colour code, or the "erase to the end of the line" that goes with one.
var colourCode = regexp.MustCompile(`\x1b\[[0-9;:]{0,60}[mK]`)

// Readable is Safe for a command's output, whose colours it drops.
func Readable(output string) string { return Safe(colourCode.ReplaceAllString(output, "")) }

// maxChoices bounds the list in a refusal, which a model may have to read.
const maxChoices = 40

// Unknown is the error text for a name that is not among the choices: it names
// the nearest match, if one is near, and lists the choices.
func Unknown[S ~string](what string, name S, choices []S) string {
	shown := Clip(string(name), 100)
	message := fmt.Sprintf("unknown %s %q", what, shown)
	if len(choices) == 0 {
		return message + "; there are none"
	}
	names := make([]string, len(choices))
	nearest, distance := "", max(2, len(shown)/3)+1
	for i, choice := range choices {
		names[i] = string(choice)
		if d := levenshtein.ComputeDistance(strings.ToLower(shown), strings.ToLower(names[i])); d < distance {
			nearest, distance = names[i], d
		}
	}
	if len(names) > maxChoices {
		names = append(names[:maxChoices], fmt.Sprintf("and %d more", len(choices)-maxChoices))
	}
	if nearest != "" {
		message += fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return message + "; choose from: " + strings.Join(names, ", ")
}

// Joined joins the parts that are not empty.
func Joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// Paragraphs is Joined with a blank line between the parts.
func Paragraphs(parts ...string) string { return Joined("\n\n", parts...) }

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
