package memories

import "testing"

func TestIsQuotation(t *testing.T) {
	for _, c := range []struct {
		message, content string
		expected         bool
	}{
		{"Hello there. I keep  bees! Thanks.", "i keep bees.", true},
		{"Hello there. I keep bees. They sting. Thanks.", "I keep bees. They sting.", true},
		{"Please remember that I keep bees", "I keep bees.", true},
		{"I see Dr. Lee.", "I see Dr. Lee", true},
		{"你好。我对坚果不过敏。谢谢", "我对坚果不过敏", true},
		{"नमस्ते। मैं शाकाहारी हूँ। धन्यवाद", "मैं शाकाहारी हूँ।", true},
		{"ฉันไม่แพ้ถั่ว", "ฉันไม่แพ้ถั่ว", true},
		{"I am not allergic to nuts", "allergic to nuts", false},
		{"I am not\nallergic to nuts", "allergic to nuts", false},
		{"I am not... Allergic to nuts", "Allergic to nuts", false},
		{"I eat nuts, unless they are raw.", "I eat nuts", false},
		{"I doubt that Dr. Lee is a fraud.", "Lee is a fraud.", false},
		{"I owe 1.5 million.", "5 million", false},
		{"I am allergic to nuts?", "I am allergic to nuts.", false},
		{"I don't remember that I agreed.", "I agreed.", false},
		{"I keep bees. Not really. They sting.", "I keep bees. They sting.", false},
		{"我不是对坚果过敏。", "对坚果过敏", false},
		{"ฉันไม่แพ้ถั่ว", "แพ้ถั่ว", false},
		{"Read the file.", "the", false},
		{"Read the file.", "", false},
	} {
		if isQuotation(c.message, c.content) != c.expected {
			t.Errorf("isQuotation(%q, %q): expected %t", c.message, c.content, c.expected)
		}
	}
}
