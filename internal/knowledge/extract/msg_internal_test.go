package extract

import "testing"

func TestDecompressRTF(t *testing.T) {
	// A reference to the dictionary, a literal, a reference that overlaps its own output, a literal and the end marker.
	const compressed = "\x00\x00\x00\x00\x00\x00\x00\x00LZFu\x00\x00\x00\x00" + "\x15" + "\x00\x04" + " " + "\x0d\x51" + "}" + "\x0d\xa0" + "x"
	for data, expected := range map[string]string{
		compressed: `{\rtf1    }`,
		// As the Python package compressed_rtf encodes it.
		"#\x00\x00\x00\"\x00\x00\x00LZFu3\\\xe8t\x03\x00\n\x00rcpg125\x922\n\xf3 t\x07\x90t}\x0f\x10": `{\rtf1\ansi\ansicpg1252\pard test}`,
	} {
		if actual := string(decompressRTF([]byte(data))); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}

func FuzzDecompressRTF(f *testing.F) {
	f.Add([]byte("12345678LZFu1234\xff\x00\x0f\x00\x0f"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if size := len(decompressRTF(data)); size > maxRTFExpansion*len(data) {
			t.Fatalf("%d bytes expand to %d", len(data), size)
		}
	})
}
