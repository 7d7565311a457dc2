package pdf

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/requests"

	"roost/internal/knowledge/extract/pdf/layout"
)

// readFormFields returns a line for each of the page's form fields that is filled in.
func (l *pdfInstance) readFormFields(page requests.Page) []string {
	form, err := l.pdfium.GetForm(&requests.GetForm{Page: page})
	if err != nil {
		return nil // a widget that belongs to no field must not fail the page
	}
	var lines []string
	for _, field := range form.Fields {
		value := strings.Join(field.Values, ", ")
		switch {
		case field.Type == enums.FPDF_FORMFIELD_TYPE_CHECKBOX && *field.IsChecked:
			value = "checked"
		case field.Type == enums.FPDF_FORMFIELD_TYPE_RADIOBUTTON && field.Value != nil && *field.Value == "Off": // no choice
		case field.Value != nil:
			value = *field.Value
		}
		if strings.TrimSpace(value) != "" {
			lines = append(lines, cmp.Or(field.ToolTip, field.Name)+": "+value)
		}
	}
	return lines
}

const checkedBox, uncheckedBox = "☒", "☐"

// field is what one widget of a form shows.
type field struct {
	layout.Box
	text    string
	isDrawn bool // it is a path, which is a check box only if its label is adjacent
}

// readWidgetText returns the state of a check box or radio button, or the value of a text field. It returns "" for any other
// widget, and for one that is hidden.
func readWidgetText(e *exports, widget uint64) string {
	readEntry := func(key string) string {
		const keySize = 8
		copy(e.getScratch(), key+"\x00")
		length := e.callExport(e.getAnnotationString, widget, e.scratch, e.scratch+keySize, scratchSize-keySize)
		if length < 2 || length > scratchSize-keySize {
			return ""
		}
		units := make([]uint16, length/2-1)
		for i := range units {
			units[i] = binary.LittleEndian.Uint16(e.getScratch()[keySize+2*i:])
		}
		return string(utf16.Decode(units))
	}
	const hiddenFlags = enums.FPDF_ANNOT_FLAG_HIDDEN | enums.FPDF_ANNOT_FLAG_NOVIEW
	switch state := readEntry("AS"); {
	case enums.FPDF_ANNOT_FLAG(e.callExport(e.getAnnotationFlags, widget))&hiddenFlags != 0:
		return ""
	case readEntry("FT") == "Tx":
		return strings.Join(strings.Fields(readEntry("V")), " ")
	case state == "Off":
		return uncheckedBox
	case state != "":
		return checkedBox
	}
	return ""
}

// insertFields adds each field's text to the nearest line on its level, because a field's name is often meaningless without
// the label that is printed beside it.
func insertFields(lines []line, fields []field) {
	for _, f := range fields {
		isBox := f.text == checkedBox || f.text == uncheckedBox
		var nearest *line
		var label glyph
		var index int // at which to insert
		minDistance := float32(200)
		if f.isDrawn {
			minDistance = 1.5 * (f.Right - f.Left)
		}
		for i := range lines {
			for j, g := range lines[i].glyphs {
				if g.isSpace() {
					continue
				}
				if y := g.getCenter().y; !lines[i].isHorizontal || y < f.Top-g.size || y > f.Bottom+g.size {
					break
				} else if y < f.Top-0.2*g.size || y > f.Bottom+0.2*g.size {
					continue
				}
				// A value's label precedes it, and a box's may be on either side.
				isBefore := g.getCenter().x < (f.Left+f.Right)/2
				distance := max(f.Left-g.right, g.left-f.Right, 0) + abs(g.getCenter().y-(f.Top+f.Bottom)/2)
				if distance <= minDistance && (isBefore || isBox) {
					if nearest, label, index, minDistance = &lines[i], g, j, distance; isBefore {
						index++
					}
				}
			}
		}
		if nearest == nil {
			continue
		}
		// The form may print an empty box beneath the widget.
		if x := label.getCenter().x; isBox && x > f.Left && x < f.Right && strings.ContainsRune("☐□❑❏○◯", label.char) {
			nearest.glyphs[slices.Index(nearest.glyphs, label)].char = []rune(f.text)[0]
			continue
		}
		if f.isDrawn && label.getCenter().x > f.Left && label.getCenter().x < f.Right { // the shape frames a character
			continue
		}
		chars := []rune(" " + f.text + " ")
		width := min(label.size/2, (f.Right-f.Left)/float32(len(chars)))
		inserted := make([]glyph, len(chars))
		for i, char := range chars {
			left := f.Left + float32(i)*width
			inserted[i] = glyph{char: char, left: left, right: left + width, baseline: label.baseline, size: label.size, font: label.font, isUpright: true}
		}
		if containsRightToLeft(inserted) {
			reorderLine(inserted, true) // to visual order, like the rest of the line
		}
		nearest.glyphs = slices.Insert(slices.Clip(nearest.glyphs), index, inserted...)
	}
}
