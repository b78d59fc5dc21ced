package view

import (
	"strings"
	"testing"
)

func TestNamesAndPatternsAreNotEmphasis(t *testing.T) {
	for words, want := range map[string]string{
		"__init__.py and _private_":      "__init__.py and _private_",
		"src/**/*.go and lib/**/*.go":    "src/**/*.go and lib/**/*.go",
		"*.go, **/a and *.md or b/**":    "*.go, **/a and *.md or b/**",
		"2*3*4":                          "2*3*4",
		"**Done:** it is (*nearly*) so.": "<strong>Done:</strong> it is (<em>nearly</em>) so.",
		"**.env** and **`go vet`**":      "<strong>.env</strong> and <strong><code>go vet</code></strong>",
	} {
		var html strings.Builder
		document, source := ParseMarkdown(words)
		err := Markdown().Renderer().Render(&html, source, document)
		if err != nil || html.String() != "<p>"+want+"</p>\n" {
			t.Errorf("%s reads as %s: %v", words, html.String(), err)
		}
	}
}
