package tui

import (
	"fmt"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/util"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
)

// markdown renders a model's text as painted lines.
func markdown(words string, columns int) []string {
	document, source := view.ParseMarkdown(words)
	return renderer{source}.blocks(document, columns)
}

type renderer struct{ source []byte }

func (r renderer) blocks(parent ast.Node, columns int) (lines []string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if len(lines) > 0 && (parent.Kind() == ast.KindDocument || node.HasBlankPreviousLines()) {
			lines = append(lines, "")
		}
		lines = append(lines, r.block(node, columns)...)
	}
	return lines
}

func (r renderer) block(node ast.Node, columns int) []string {
	nested := func(first, rest string) []string { return indent(r.blocks(node, columns-width(first)), first, rest) }
	flow := func(style string) []string { return flowed(r.inline(node, style), columns) }
	switch node := node.(type) {
	case *ast.Heading:
		return flow(bold + ";" + underline)
	case *ast.Paragraph, *ast.TextBlock:
		return flow(plain)
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		return wrapped("  ", cyan, string(node.Lines().Value(r.source)), columns)
	case *ast.Blockquote:
		return nested(paint(faint, "│ "), paint(faint, "│ "))
	case *ast.ListItem:
		marker := bullet(node)
		return nested(paint(faint, marker), strings.Repeat(" ", width(marker)))
	case *ast.ThematicBreak:
		return []string{rule(columns)}
	case *gfm.Table:
		return r.table(node, columns)
	}
	return r.blocks(node, columns)
}

func bullet(item *ast.ListItem) string {
	list, _ := item.Parent().(*ast.List)
	if list == nil || !list.IsOrdered() {
		return "• "
	}
	number := list.Start
	for before := item.PreviousSibling(); before != nil; before = before.PreviousSibling() {
		number++
	}
	return fmt.Sprintf("%d. ", number)
}

func (r renderer) table(node *gfm.Table, columns int) (lines []string) {
	var rows [][]string
	widths := map[int]int{}
	for row, style := node.FirstChild(), bold; row != nil; row, style = row.NextSibling(), plain {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			painted := r.inline(cell, style)
			widths[len(cells)] = max(widths[len(cells)], min(width(painted), columns/2))
			cells = append(cells, painted)
		}
		rows = append(rows, cells)
	}
	for _, cells := range rows {
		for i := range len(cells) - 1 {
			cells[i] = pad(cells[i], max(widths[i], width(cells[i])))
		}
		lines = append(lines, flowed(strings.Join(cells, "  "), columns)...)
	}
	return lines
}

func (r renderer) inline(parent ast.Node, style string) string {
	with := func(more string) string {
		if strings.Contains(";"+style+";", ";"+more+";") {
			return style
		}
		return text.Joined(";", style, more)
	}
	var out strings.Builder
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			words := node.Value(r.source)
			if !node.IsRaw() {
				words = util.UnescapePunctuations(words)
			}
			out.WriteString(paint(style, string(words)))
			if node.SoftLineBreak() || node.HardLineBreak() {
				out.WriteString("\n")
			}
		case *ast.CodeSpan:
			out.WriteString(r.inline(node, with(cyan)))
		case *ast.Emphasis:
			out.WriteString(r.inline(node, with(map[int]string{1: italic, 2: bold}[node.Level])))
		case *ast.Link:
			out.WriteString(r.inline(node, with(underline)) + paint(faint, " ("+string(node.Destination)+")"))
		case *ast.AutoLink:
			out.WriteString(paint(with(underline), string(node.URL(r.source))))
		default:
			out.WriteString(r.inline(node, style))
		}
	}
	return out.String()
}

func indent(lines []string, first, rest string) []string {
	for i := range lines {
		lines[i] = first + lines[i]
		first = rest
	}
	return lines
}
