package extract

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// emphasis is a set of the cell formats that distinguish a header.
type emphasis uint8

const (
	boldEmphasis emphasis = 1 << iota
	fillEmphasis
)

// markEmphasizedHeaders marks the rows at the top of a table that have an emphasis which its body lacks. Two body
// rows are compared, since fills may alternate.
func markEmphasizedHeaders(rows []row) {
	for start := range rows {
		if start > 0 && rows[start-1].number+1 == rows[start].number && len(rows[start-1].cells) > 1 {
			continue
		}
		end := start
		for end < min(len(rows), start+maxHeaderRows) && rows[end].emphasis != 0 && !rows[end].isMarkedHeader &&
			(end == start || rows[end].hasOnlyNames() && rows[end].emphasis == rows[start].emphasis && rows[end].number == rows[end-1].number+1) {
			end++
		}
		distinct := rows[start].emphasis
		for _, r := range rows[end:min(end+2, len(rows))] {
			if len(r.cells) > 1 {
				distinct &^= r.emphasis
			}
		}
		for i := start; i < end && distinct != 0 && end < len(rows); i++ {
			rows[i].isMarkedHeader = true
		}
	}
}

// hasHeaderEvidence reports whether the content of r sets it apart from the rows below. A wrong label misstates every
// row, so a first row that is merely plausible as a header is not enough.
func hasHeaderEvidence(r row, below []row) bool {
	if slices.ContainsFunc(r.cells, func(c cell) bool { return isColumnName(c, below) }) || hasPeriodSeries(r) {
		return true
	}
	nameCount := 0
	for _, c := range r.cells {
		if isCommonColumnName(c.text) {
			nameCount++
		}
	}
	return nameCount >= 2 && nameCount*3 >= len(r.cells)
}

// isColumnName reports whether c is text above numbers, a short name above long texts, or the only value of its column
// that does not recur or that lacks one of valuePatterns.
func isColumnName(c cell, below []row) bool {
	const minLengthSamples, minCategorySamples = 3, 8
	if isColumnOf(below, c.col, isValue) || isColumnOf(below, c.end-1, isValue) {
		_, err := strconv.Atoi(c.text) // one year may as well be an amount
		return err != nil
	}
	counts, total := map[string]int{}, 0
	for _, r := range below {
		if text := r.getCellText(c.col); text != "" {
			counts[text]++
			total++
		}
	}
	isShorter := total >= minLengthSamples && strings.Count(c.text, " ") < 2
	isUnique := total >= minCategorySamples && len(counts)*4 <= total && counts[c.text] == 0
	for text, count := range counts {
		isShorter = isShorter && len(text) >= 3*max(len(c.text), 8)
		isUnique = isUnique && count > 1
	}
	return isShorter || isUnique || total >= minCategorySamples && slices.ContainsFunc(valuePatterns, func(matches func(string) bool) bool {
		for text := range counts {
			if !matches(text) {
				return false
			}
		}
		return !matches(c.text)
	})
}

// valuePatterns recognize codes such as AB-12, phrases such as a person's name, and words that are not in upper case.
var valuePatterns = []func(text string) bool{
	func(text string) bool {
		return strings.ContainsFunc(text, unicode.IsDigit) && !strings.Contains(text, " ")
	},
	func(text string) bool {
		return !strings.ContainsFunc(text, unicode.IsDigit) && strings.Contains(text, " ")
	},
	func(text string) bool { return strings.ContainsFunc(text, unicode.IsLower) },
}

// isColumnOf reports whether at least three quarters of the non-empty cells in column col match.
func isColumnOf(rows []row, col int, matches func(string) bool) bool {
	matchCount, total := 0, 0
	for _, r := range rows {
		if text := r.getCellText(col); text != "" && len(r.cells) > 1 {
			if total++; matches(text) {
				matchCount++
			}
		}
	}
	return total > 0 && matchCount*4 >= total*3
}

// hasPeriodSeries reports whether r has two different years, at most a decade apart, in consecutive cells.
func hasPeriodSeries(r row) bool {
	previous := 0
	for _, c := range r.cells {
		year, _ := strconv.Atoi(c.text)
		if step := max(year-previous, previous-year); isPeriod(c.text) && step > 0 && step <= 10 {
			return true
		}
		previous = year
	}
	return false
}

var periodPattern = sync.OnceValue(func() *regexp.Regexp {
	const year = `(19|20)\d\d`
	return regexp.MustCompile(`^(\d\d?[-/.] ?\d\d?[-/.] ?(` + year + `|\d\d)|` + // 31.01.2024
		year + `\.\d\d?\.\d\d?|` +
		`(\d\d?[-/]|(\d\d? ?)?\pL[\pL\d]*[-., ]*(\d\d?, )?)?` + year + `([-–/ \pL].*|[*†¹²³⁴]+)?)$`) // Q1 2024, 2023/24
})

// isPeriod recognizes a year or a date, and a quarter, month or range with its year.
func isPeriod(text string) bool {
	return len(text) <= maxLabelBytes && periodPattern().MatchString(text)
}

// commonColumnWords are words that end column names more often than values, in English, German, French, Spanish,
// Portuguese, Italian, Dutch, Russian, Chinese and Japanese.
var commonColumnWords = strings.Fields(`
	action address amount answer author category city code color colour comment company contact country customer date
	definition department description detail email field id item key label language location manager meaning name note
	number owner phone price priority product question region remark role source state status subject summary target task
	team term text title topic type unit url value
	abbreviation account acronym approver assignee attribute brand capital client column component condition currency
	details division employee english example feature format french function german grade group host input issue job
	keyword level manufacturer material method model office option organisation organization output parameter path person
	position project property purpose reason reference requirement response responsibility result section service setting
	severity site size sku spanish species step supervisor supplier surname symbol synonym tag translation user username
	variable vendor version website word
	abteilung antwort beschreibung bezeichnung datum frage kategorie land nachname ort stadt titel typ vorname
	catégorie nom pays prénom réponse statut titre ville
	categoría ciudad descripción estado nombre país pregunta respuesta tipo título
	categoria cidade descrição nome pergunta resposta città cognome descrizione domanda risposta
	antwoord naam omschrijving plaats vraag
	вопрос город имя название описание ответ статус тип фамилия
	名称 姓名 部门 问题 答案 描述 类型 状态 备注 氏名 名前 部署 質問 回答 説明 項目 内容 備考`)

// isCommonColumnName reports whether text is a short name that ends in one of commonColumnWords, or is in snake case.
func isCommonColumnName(text string) bool {
	if len(text) > maxLabelBytes {
		return false
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return !unicode.IsLetter(c) })
	if len(words) == 0 || len(words) > 3 || strings.ContainsAny(text, "0123456789.") {
		return false
	}
	last := words[len(words)-1]
	return slices.Contains(commonColumnWords, last) || slices.Contains(commonColumnWords, strings.TrimSuffix(last, "s")) ||
		len(words) > 1 && !strings.Contains(text, " ") && strings.Contains(text, "_")
}
