package extract

import (
	"encoding/binary"
	"slices"
	"testing"
)

// FuzzAppendFinalParagraph checks that a patch is complete or absent, whatever the page of paragraph properties holds.
func FuzzAppendFinalParagraph(f *testing.F) {
	f.Add([]byte{}, byte(1))
	f.Add(slices.Repeat([]byte{1}, 500), byte(29))
	f.Fuzz(func(t *testing.T, page []byte, count byte) {
		const textStart, pageStart = 512, 1024
		main, table := make([]byte, 1536), make([]byte, 33)
		for offset, value := range map[int]uint32{0x4c: 1, 0x102: 21, 0x106: 12, 0x1a6: 21, textStart: '\a'} {
			binary.LittleEndian.PutUint32(main[offset:], value)
		}
		for offset, value := range map[int]uint32{9: 1, 15: textStart, 29: 2} {
			binary.LittleEndian.PutUint32(table[offset:], value)
		}
		copy(main[pageStart:], page)
		main[len(main)-1] = count
		original := slices.Clone(main)
		appendFinalParagraph(main, table)
		isPatched := main[textStart+2] == '\r' && readUint32(main, 0x4c) == 2 && readUint32(table, 25) == textStart+4
		if !isPatched && (len(page) == 0 && count == 1 || !slices.Equal(main, original)) {
			t.Errorf("the patch is incomplete for %d runs in %q", count, page)
		}
	})
}
