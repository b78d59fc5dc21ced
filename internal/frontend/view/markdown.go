package view

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	mdtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/errand/errand/internal/support/text"
)

// These bound the parser's work, which can grow faster than its input.
const (
	markdownBytes = 64 << 10
	deepest       = 16
)

// Markdown reads a model's text. It knows no HTML, which therefore stays text.
var Markdown = sync.OnceValue(func() goldmark.Markdown {
	htmlParsers := []any{parser.NewHTMLBlockParser(), parser.NewRawHTMLParser()}
	withoutHTML := func(parsers []util.PrioritizedValue) []util.PrioritizedValue {
		return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool {
			return slices.Contains(htmlParsers, p.Value)
		})
	}
	blocks := withoutHTML(parser.DefaultBlockParsers())
	for i, block := range blocks {
		if block.Value == parser.NewBlockquoteParser() || block.Value == parser.NewListParser() {
			blocks[i].Value = shallow{block.Value.(parser.BlockParser)}
		}
	}
	inlines := withoutHTML(parser.DefaultInlineParsers())
	for i, inline := range inlines {
		if inline.Value == parser.NewEmphasisParser() {
			inlines[i].Value = wordEmphasis{parser.NewEmphasisParser()}
		}
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(blocks...),
			parser.WithInlineParsers(inlines...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		)),
		goldmark.WithRendererOptions(html.WithHardWraps()),
		goldmark.WithExtensions(
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
	)
})

// shallow leaves a block that is nested too deeply as text.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader mdtext.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for above := parent; above != nil; above = above.Parent() {
		depth++
	}
	if depth > deepest {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// wordEmphasis takes only asterisks that start a word for emphasis. It leaves
// __init__.py, src/**/*.go and 2*3*4 as they were written.
type wordEmphasis struct{ parser.InlineParser }

func (wordEmphasis) Trigger() []byte { return []byte{'*'} }

func (w wordEmphasis) Parse(parent ast.Node, reader mdtext.Reader, pc parser.Context) ast.Node {
	before := reader.PrecendingCharacter()
	node := w.InlineParser.Parse(parent, reader, pc)
	if run, is := node.(*parser.Delimiter); is {
		startsWord := unicode.IsSpace(before) || strings.ContainsRune(`([{"'“‘—|`, before)
		startsPattern := reader.Peek() == '/' || reader.Peek() == '.' && run.Length == 1
		run.CanOpen = run.CanOpen && startsWord && !startsPattern
	}
	return node
}

// ParseMarkdown returns the document in words, and the safe source that its nodes point into.
func ParseMarkdown(words string) (ast.Node, []byte) {
	source := []byte(text.Readable(text.Abridge(words, markdownBytes)))
	return Markdown().Parser().Parse(mdtext.NewReader(source)), source
}
