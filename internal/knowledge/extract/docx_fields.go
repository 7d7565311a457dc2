package extract

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	maxFieldDepth       = 32
	maxInstructionBytes = 8 << 10
)

// field is a Word field that has begun and not ended: an instruction, optionally followed by its saved result.
type field struct {
	instruction string
	isInResult  bool
	url         string // of a HYPERLINK field
	value       string // of a check box or a drop-down list, which replaces the result
}

// readFieldElement consumes one of the elements that a complex field is made of.
func (p *paragraph) readFieldElement(t tag, url string) {
	kind := cmp.Or(t.getAttr("fldCharType"), t.name)
	if kind == "begin" && len(p.fields) < maxFieldDepth {
		p.fields = append(p.fields, &field{})
	}
	if len(p.fields) == 0 {
		return
	}
	switch f := p.fields[len(p.fields)-1]; kind {
	case "ffData":
		f.value = readFormValue(p.part)
	case "instrText":
		if text := p.readText(); len(f.instruction)+len(text) <= maxInstructionBytes {
			f.instruction += text
		}
	case "separate":
		f.isInResult, f.url = true, parseInstruction(f.instruction).getURL()
	case "end":
		p.fields = p.fields[:len(p.fields)-1]
		p.writeMark(f.value, url)
		if !f.isInResult {
			p.writeComputedResult(parseInstruction(f.instruction), url)
		}
	}
}

// readSimpleField consumes a field whose result is its content.
func (p *paragraph) readSimpleField(source, url string) {
	parsed, start := parseInstruction(source), p.elementCount
	p.readRuns(cmp.Or(parsed.getURL(), url))
	if p.elementCount == start {
		p.writeComputedResult(parsed, url)
	}
}

// writeComputedResult appends the text of the fields that Word saves without a result.
func (p *paragraph) writeComputedResult(i instruction, url string) {
	switch {
	case len(i.arguments) == 0:
	case i.name == "SYMBOL":
		p.writeSymbol(cmp.Or(i.switches[`\f`], p.run.font), i.arguments[0], 0, url)
	case i.name == "MACROBUTTON":
		p.writeText(strings.Join(i.arguments[1:], " "), p.run, url)
	}
}

// instruction is a parsed field instruction, such as HYPERLINK "https://example.com" \l "top".
type instruction struct {
	name      string
	arguments []string
	switches  map[string]string
}

var instructionToken = regexp.MustCompile(`"[^"]*"|[^\s"]+`)

func parseInstruction(source string) instruction {
	i, pendingSwitch := instruction{switches: map[string]string{}}, ""
	for _, token := range instructionToken.FindAllString(source, 64) {
		switch value := strings.ReplaceAll(strings.Trim(token, `"`), `\\`, `\`); {
		case i.name == "":
			i.name = strings.ToUpper(value)
		case len(token) == 2 && token[0] == '\\':
			if strings.ContainsAny(token[1:], "lotfs*") { // the switches that take a value
				pendingSwitch = token
			}
		case pendingSwitch != "":
			i.switches[pendingSwitch], pendingSwitch = value, ""
		default:
			i.arguments = append(i.arguments, value)
		}
	}
	return i
}

func (i instruction) getURL() string {
	if i.name != "HYPERLINK" || len(i.arguments) == 0 {
		return ""
	}
	return joinURL(i.arguments[0], i.switches[`\l`])
}

// joinURL returns address with fragment, or "" for a link within the document.
func joinURL(address, fragment string) string {
	if address == "" || fragment == "" {
		return address
	}
	return address + "#" + fragment
}

// readFormValue consumes a legacy form field's data, and returns its tick or choice. It returns "" for a text field,
// whose value is its result.
func readFormValue(x *part) string {
	var (
		isCheckBox bool
		entries    []string
		settings   = map[string]tag{}
	)
	for t := range x.walkElements() {
		switch t.name {
		case "checkBox":
			isCheckBox = true
		case "listEntry":
			x.reserveMemory(cellCost + len(t.attrs))
			entries = append(entries, t.getAttr("val"))
		case "default", "checked", "result":
			settings[t.name] = t
		}
	}
	setting, isSet := settings["default"]
	for _, name := range []string{"checked", "result"} {
		if t, ok := settings[name]; ok {
			setting, isSet = t, true
		}
	}
	if isCheckBox {
		return formatCheckBox(isSet && setting.isOn())
	}
	if index := setting.getIntAttr("val", 0); index < len(entries) {
		return entries[index]
	}
	return ""
}

// contentControl is a content control whose text is not its value.
type contentControl struct {
	element       elementID
	isPlaceholder bool   // it shows a prompt, because it was not filled in
	value         string // of a check box; replaces the first text
}

// readContentControl consumes a content control's properties.
func (p *blockReader) readContentControl() {
	var control contentControl
	for t := range p.walkElements() {
		switch t.name {
		case "showingPlcHdr":
			control.isPlaceholder = t.isOn()
		case "checked":
			control.value = formatCheckBox(t.isOn())
		}
	}
	if control.isPlaceholder = control.isPlaceholder && control.value == ""; control.isPlaceholder || control.value != "" {
		control.element = p.getAncestor(0)
		p.control = control
	}
}

// The starts of Word's own prompts, which say nothing about the document.
var defaultPrompts = []string{"Click or tap", "Click here", "Choose an item", "Choose a building block", "Enter any content"}

// flushPlaceholder appends the pending prompt of a content control. A custom prompt is quoted, because programs that fill
// in templates often leave their values marked as placeholders.
func (p *paragraph) flushPlaceholder() {
	prompt := strings.TrimSpace(p.placeholder.String())
	p.placeholder.Reset()
	if slices.ContainsFunc(defaultPrompts, func(start string) bool { return strings.HasPrefix(prompt, start) }) {
		p.text.WriteRun("[not filled in]", 0, "")
	} else if prompt != "" {
		p.text.WriteRun("[placeholder: "+strings.Trim(prompt, "[]")+"]", 0, "")
	}
}
