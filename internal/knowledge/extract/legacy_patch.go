package extract

import (
	"bytes"
	"encoding/binary"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/richardlehane/mscfb"
)

// LibreOffice evaluates a DATE or TIME field on loading, which would give an old letter the date of its conversion. The
// lock functions make such fields keep their saved results.

var rtfEvaluatedField = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\\fldinst(?:[\s{}]|\\[a-z]+-?\d*)+)((?i)DATE|TIME|FILENAME)\b`)
})

// lockRTFFields gives each such field an unknown name. With \fldlock, LibreOffice would parse the result, and misread some.
func lockRTFFields(data []byte) []byte {
	return rtfEvaluatedField().ReplaceAll(data, []byte(`${1}SAVED$2`))
}

// patchDOC applies lockDOCFields and appendFinalParagraph to a copy of data, which detectCompoundFormat has checked. Both
// follow offsets in the file, so damage makes them panic, and data is then returned unchanged.
func patchDOC(data []byte) (result []byte) {
	defer func() {
		if recover() != nil {
			result = data
		}
	}()
	patched := writableBytes{slices.Clone(data)}
	file, err := mscfb.New(patched)
	if err != nil {
		return data
	}
	streams, contents := map[string]*mscfb.File{}, map[string][]byte{}
	for _, stream := range file.File {
		if name := stream.Name; len(stream.Path) == 0 && streams[name] == nil && slices.Contains([]string{"WordDocument", "0Table", "1Table"}, name) {
			content, err := io.ReadAll(io.LimitReader(stream, int64(len(data))))
			if err != nil {
				return data
			}
			streams[name], contents[name] = stream, slices.Clip(content)
		}
	}
	const tableFlagOffset = 11 // [MS-DOC] FibBase
	main := contents["WordDocument"]
	table := contents[[]string{"0Table", "1Table"}[main[tableFlagOffset]>>1&1]]
	lockDOCFields(main, table)
	appendFinalParagraph(main, table)
	for name, stream := range streams {
		if _, err := stream.WriteAt(contents[name], 0); err != nil {
			return data
		}
	}
	return patched.data
}

func readUint32(data []byte, offset int) int { return int(binary.LittleEndian.Uint32(data[offset:])) }

// getTableRange returns the part of table whose start and size are at offset in main, or nil if that is out of range.
func getTableRange(main, table []byte, offset int) []byte {
	if start, size := readUint32(main, offset), readUint32(main, offset+4); start+size <= len(table) {
		return table[start : start+size]
	}
	return nil
}

// lockDOCFields changes the type of each date field to one that is not evaluated.
func lockDOCFields(main, table []byte) {
	// From [MS-DOC]: FibRgFcLcb97, Plcfld and flt.
	const beginMark, quoteField = 0x13, 35
	fieldTableOffsets := []int{0x11a, 0x122, 0x12a, 0x262, 0x272} // body, headers, footnotes, and text boxes in the first two
	evaluatedFields := []byte{29, 31, 32}                         // FILENAME, DATE and TIME
	for _, offset := range fieldTableOffsets {
		fields := getTableRange(main, table, offset)
		count := max(len(fields)-4, 0) / 6 // count+1 positions of 4 bytes precede count marks of 2 bytes
		for mark := range slices.Chunk(fields[len(fields)-2*count:], 2) {
			if mark[0]&0x1f == beginMark && slices.Contains(evaluatedFields, mark[1]) {
				mark[1] = quoteField
			}
		}
	}
}

// appendFinalParagraph adds an empty paragraph to a document whose text ends with a table. LibreOffice writes such files,
// with one piece of UTF-16 text, but reads that table as a paragraph in which the cells are fused.
func appendFinalParagraph(main, table []byte) {
	// From [MS-DOC]: FibRgLw97, FibRgFcLcb97, Clx, PlcBtePapx and PapxFkp.
	const (
		textLengthOffset, pageIndexOffset, piecesOffset  = 0x4c, 0x102, 0x1a2
		singlePieceSize, pieceEndOffset, pieceTextOffset = 21, 9, 15
		pageSize, descriptorSize                         = 512, 13
	)
	pieces, pageIndex, length := getTableRange(main, table, piecesOffset), getTableRange(main, table, pageIndexOffset), readUint32(main, textLengthOffset)
	if len(pieces) != singlePieceSize || readUint32(pieces, pieceEndOffset) != length {
		return
	}
	end := readUint32(pieces, pieceTextOffset) + 2*length
	if end+2 > len(main) || string(main[end-2:end+2]) != "\a\x00\x00\x00" { // a row's end mark, and padding
		return
	}
	// The last page of paragraph properties holds count+1 offsets, count descriptors, free space and the properties.
	page := main[readUint32(pageIndex, len(pageIndex)-4)*pageSize:][:pageSize]
	count := int(page[pageSize-1])
	descriptorsStart := 4 * (count + 1)
	freeStart := descriptorsStart + count*descriptorSize
	if freeEnd := freeStart + 4 + descriptorSize; freeEnd >= pageSize || slices.Max(page[freeStart:freeEnd]) != 0 {
		return
	}
	copy(page[descriptorsStart+4:], page[descriptorsStart:freeStart])
	page[pageSize-1]++
	main[end] = '\r'
	binary.LittleEndian.PutUint32(page[descriptorsStart:], uint32(end+2))
	binary.LittleEndian.PutUint32(pageIndex[(len(pageIndex)-4)/2:], uint32(end+2))
	binary.LittleEndian.PutUint32(pieces[pieceEndOffset:], uint32(length+1))
	binary.LittleEndian.PutUint32(main[textLengthOffset:], uint32(length+1))
}

// writableBytes is a file of fixed size in memory.
type writableBytes struct{ data []byte }

func (w writableBytes) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(w.data).ReadAt(p, offset)
}

func (w writableBytes) WriteAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset+int64(len(p)) > int64(len(w.data)) {
		return 0, io.ErrShortWrite
	}
	return copy(w.data[offset:], p), nil
}
