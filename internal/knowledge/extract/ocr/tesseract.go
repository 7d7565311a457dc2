package ocr

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ErrMissingLanguage means that tesseract has no data for one of Engine.Languages.
var ErrMissingLanguage = errors.New("tesseract lacks a language")

// Tesseract's page segmentation modes.
const (
	automaticLayout = "3"
	singleBlock     = "6"
)

// runTesseract returns the lines of img in reading order. The program receives only pixels that this process encoded: it
// treats input that is not an image as a list of files to open.
func (e Engine) runTesseract(ctx context.Context, img *image.Gray, mode string) (transcript, error) {
	cmd := exec.CommandContext(ctx, e.Program, "stdin", "stdout", "-l", e.Languages, "--dpi", "300", "--psm", mode,
		"-c", "tessedit_create_tsv=1")
	header := fmt.Sprintf("P5 %d %d 255\n", img.Rect.Dx(), img.Rect.Dy())
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.WaitDelay = []string{"OMP_THREAD_LIMIT=1"}, &stderr, time.Second
	cmd.Stdin = io.MultiReader(strings.NewReader(header), bytes.NewReader(img.Pix))
	output, err := cmd.Output()
	switch {
	case bytes.Contains(stderr.Bytes(), []byte("Failed loading language")):
		// tesseract continues if another language loads, and would silently misread that script.
		return nil, ErrMissingLanguage
	case err != nil:
		return nil, fmt.Errorf("run tesseract: %w: %.500s", err, stderr.Bytes())
	}
	return parseTSV(string(output)), nil
}

// leaderPattern matches a run of leader dots, which tesseract often ends with imaginary digits or letters.
var leaderPattern = regexp.MustCompile(`\.{4,}([\pL\d]{0,6}\.+)*`)

// parseTSV reads records of level, page, block, paragraph, line, word, left, top, width, height, confidence and text.
func parseTSV(output string) (lines transcript) {
	var previous [10]int
	for record := range strings.Lines(output) {
		fields := strings.Split(record, "\t")
		if len(fields) != 12 || fields[0] != "5" {
			continue
		}
		var n [10]int
		for i := range n {
			n[i], _ = strconv.Atoi(fields[i])
		}
		confidence, _ := strconv.ParseFloat(fields[10], 64)
		// A table's rules are read as bars.
		w := word{image.Rect(n[6], n[7], n[6]+n[8], n[7]+n[9]), strings.Trim(fields[11], "| \r\n"), confidence}
		if w.text = leaderPattern.ReplaceAllString(w.text, ""); w.text == "" {
			continue
		}
		if isNewParagraph := [4]int(n[:4]) != [4]int(previous[:4]); len(lines) == 0 || isNewParagraph || n[4] != previous[4] {
			lines = append(lines, line{startsParagraph: isNewParagraph})
		}
		last := &lines[len(lines)-1]
		if count := len(last.words); count > 0 && isSplitNumber(last.words[count-1], w) {
			left := last.words[count-1]
			w, last.words = word{left.box.Union(w.box), left.text + w.text, min(left.confidence, w.confidence)}, last.words[:count-1]
		}
		last.words, previous = append(last.words, w), n
	}
	return lines
}

var splitGroupPattern = regexp.MustCompile(`\d,(\d \d\d|\d\d \d)\b`)

// isSplitNumber reports whether left and right nearly touch, and divide a group of thousands. A narrow "1" causes that.
func isSplitNumber(left, right word) bool {
	return 2*(right.box.Min.X-left.box.Max.X) < right.box.Dy() && splitGroupPattern.MatchString(left.text+" "+right.text)
}
