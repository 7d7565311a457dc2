package extract_test

import (
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/platform/apperr"
)

var notebookFixture = `{"nbformat": 4, "nbformat_minor": 5, "metadata": {"language_info": {"name": "python"}}, "cells": [
	{"cell_type": "markdown", "source": ["# Caf\u00e9\n", "![a](data:image/png;base64,` + strings.Repeat("AAAA", 20) + `)"],
	 "attachments": {"a.png": {"image/png": "AAAA"}}},
	{"cell_type": "code", "source": "# comment\nrun()", "outputs": [
		{"output_type": "stream", "text": ["\u001b[32mok\u001b[0m\n"]},
		{"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
		{"output_type": "execute_result", "data": {"text/plain": "x", "text/html": "<table><tr><th>A<th>B<tr><td>1<td>2</table>"}},
		{"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": ["frame"]}]}]}`

func TestNotebook(t *testing.T) {
	assertPages(t, extractAsFormat(t, "ipynb", []byte(notebookFixture)), extract.Page{Locator: "Café", Text: strings.ReplaceAll(
		"# Café\n![a](data:image/png;base64,…)\n\n~python\n# comment\nrun()\n~\n\n~output\nok\n~\n\n~output\n<Figure>\n~\n\n"+
			"~output\nA | B\n1 | 2\n~\n\n~output\nKeyError: 'x'\n~", "~", "```")})

	version3 := `{"worksheets": [{"cells": [{"cell_type": "heading", "level": 2, "source": ["Old"]}, {"cell_type": "code", "input": ["f()"]}]}]}`
	assertPages(t, mustExtract(t, extractor, "a.ipynb", []byte(version3)), extract.Page{Locator: "Old", Text: "## Old\n\n```\nf()\n```"})

	_, err := extractor.Extract(t.Context(), "a.ipynb", []byte(notebookFixture[:200]))
	assertErrorKind(t, err, apperr.Invalid, "damaged")
}

func FuzzNotebook(f *testing.F) {
	f.Add([]byte(notebookFixture))
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := extractor.Extract(t.Context(), "a.ipynb", append([]byte("{"), data[min(1, len(data)):]...))
		assertInvariants(t, doc, err)
	})
}
