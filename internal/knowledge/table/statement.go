package table

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"roost/internal/platform/apperr"
)

const maxStatementBytes = 100_000

// tokenPattern matches a comment, a string, a quoted name, a word or any other character, as SQLite's tokenizer does.
var tokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|'(?:[^']|'')*'|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|\[[^\]]*\]|[\w$[:^ascii:]]+|\S`)
})

// statement is a single SELECT statement. It only selects the tables to load: the child's authorizer enforces the rules.
type statement struct {
	tokens []string        // lower-case, without comments
	names  map[string]bool // every lower-case word or quoted name, which includes the tables that it reads
}

func parseStatement(sql string) (s statement, err error) {
	if len(sql) > maxStatementBytes || strings.ContainsRune(sql, 0) {
		return s, apperr.Invalid.New("The query must have at most %d bytes, and no NUL.", maxStatementBytes)
	}
	s.names = map[string]bool{}
	previous := ""
	for _, token := range tokenPattern().FindAllString(strings.ToLower(sql), -1) {
		if strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") {
			continue
		}
		if previous == ";" && token != ";" {
			return s, apperr.Invalid.New("The query has several statements. Send one SELECT statement in each call.")
		}
		switch quote := token[:1]; {
		case len(token) == 1 || !strings.ContainsAny(quote, "'\"`["):
			s.names[token] = true
		case quote != "'" || previous == "from" || previous == "join": // SQLite accepts a string as a table name
			s.names[strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)] = true
		}
		s.tokens, previous = append(s.tokens, token), token
	}
	if len(s.tokens) == 0 || !slices.Contains([]string{"select", "with", "values"}, s.tokens[0]) {
		return s, newReadOnlyError()
	}
	return s, nil
}

func (s statement) hasAnyToken(tokens ...string) bool {
	return slices.ContainsFunc(s.tokens, func(token string) bool { return slices.Contains(tokens, token) })
}

func newReadOnlyError() error {
	return apperr.Invalid.New("Only a SELECT statement on the listed tables is allowed: the tables are read-only. "+
		"The table %s lists their columns.", ColumnsTable)
}
