package extract

import (
	"fmt"
	"strconv"
	"strings"
)

// ordinalSequences holds the labels of the formats that enumerate characters, from 1.
var ordinalSequences = map[string]string{
	"decimalEnclosedCircle":        "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
	"decimalEnclosedCircleChinese": "①②③④⑤⑥⑦⑧⑨⑩",
	"decimalEnclosedParen":         "⑴⑵⑶⑷⑸⑹⑺⑻⑼⑽⑾⑿⒀⒁⒂⒃⒄⒅⒆⒇",
	"decimalEnclosedFullstop":      "⒈⒉⒊⒋⒌⒍⒎⒏⒐⒑⒒⒓⒔⒕⒖⒗⒘⒙⒚⒛",
	"ideographEnclosedCircle":      "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩",
	"ideographTraditional":         "甲乙丙丁戊己庚辛壬癸",
	"ideographZodiac":              "子丑寅卯辰巳午未申酉戌亥",
	"aiueo":                        "ｱｲｳｴｵｶｷｸｹｺｻｼｽｾｿﾀﾁﾂﾃﾄﾅﾆﾇﾈﾉﾊﾋﾌﾍﾎﾏﾐﾑﾒﾓﾔﾕﾖﾗﾘﾙﾚﾛﾜｦﾝ",
	"aiueoFullWidth":               "アイウエオカキクケコサシスセソタチツテトナニヌネノハヒフヘホマミムメモヤユヨラリルレロワヲン",
	"iroha":                        "ｲﾛﾊﾆﾎﾍﾄﾁﾘﾇﾙｦﾜｶﾖﾀﾚｿﾂﾈﾅﾗﾑｳヰﾉｵｸﾔﾏｹﾌｺｴﾃｱｻｷﾕﾒﾐｼヱﾋﾓｾｽﾝ",
	"irohaFullWidth":               "イロハニホヘトチリヌルヲワカヨタレソツネナラムウヰノオクヤマケフコエテアサキユメミシヱヒモセスン",
	"ganada":                       "가나다라마바사아자차카타파하",
	"chosung":                      "ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ",
	"hebrew2":                      "אבגדהוזחטיכלמנסעפצקרשת",
	"arabicAlpha":                  "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
	"arabicAbjad":                  "أبجدهوزحطيكلمنسعفصقرشتثخذضظغ",
	"thaiLetters":                  "กขคงจฉชซฌญฎฏฐฑฒณดตถทธนบปผฝพฟภมยรลวศษสหฬอฮ",
}

// ordinalAlphabets holds the formats that repeat their letters after the last one, as in z, aa, bb.
var ordinalAlphabets = map[string]string{
	"lowerLetter":  "abcdefghijklmnopqrstuvwxyz",
	"upperLetter":  "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
	"russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
	"russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
	"chicago":      "*†‡§",
}

const ideographDigits = "〇一二三四五六七八九"

// ordinalNumerals holds the ten digits of each decimal format. If units has the signs for 10, 100 and 1,000, they follow
// the digits, and a 1 is omitted before the first implicitOneCount of them.
var ordinalNumerals = map[string]struct {
	digits, units    string
	implicitOneCount int
	hasZero          bool // a run of inner zeros is written as one
}{
	"decimalFullWidth":           {digits: "０１２３４５６７８９"},
	"decimalFullWidth2":          {digits: "０１２３４５６７８９"},
	"thaiNumbers":                {digits: "๐๑๒๓๔๕๖๗๘๙"},
	"hindiNumbers":               {digits: "०१२३४५६७८९"},
	"koreanDigital":              {digits: "영일이삼사오육칠팔구"},
	"koreanDigital2":             {digits: "零一二三四五六七八九"},
	"ideographDigital":           {digits: ideographDigits},
	"taiwaneseDigital":           {digits: ideographDigits},
	"japaneseDigitalTenThousand": {digits: ideographDigits},
	"chineseCounting":            {"零一二三四五六七八九", "十百千", 1, true},
	"chineseCountingThousand":    {"零一二三四五六七八九", "十百千", 1, true},
	"taiwaneseCounting":          {"零一二三四五六七八九", "十百千", 1, true},
	"taiwaneseCountingThousand":  {"零一二三四五六七八九", "十百千", 1, true},
	"chineseLegalSimplified":     {"零壹贰叁肆伍陆柒捌玖", "拾佰仟", 0, true},
	"ideographLegalTraditional":  {"零壹貳參肆伍陸柒捌玖", "拾佰仟", 0, true},
	"japaneseCounting":           {ideographDigits, "十百千", 3, false},
	"japaneseLegal":              {"〇壱弐参四伍六七八九", "拾百阡", 0, false},
	"koreanCounting":             {"영일이삼사오육칠팔구", "십백천", 3, false},
}

// formatOrdinal returns n in one of Word's numbering formats, or in decimal if format is unknown or has no label for n.
func formatOrdinal(n int, format string) string {
	const maxRepeatCount = 4
	decimal := strconv.Itoa(n)
	sequence, alphabet := []rune(ordinalSequences[format]), []rune(ordinalAlphabets[format])
	switch {
	case format == "none":
		return ""
	case format == "decimalZero":
		return fmt.Sprintf("%02d", n)
	case n < 1 || n > 9999:
	case n <= len(sequence):
		return string(sequence[n-1])
	case n <= len(alphabet)*maxRepeatCount:
		return strings.Repeat(string(alphabet[(n-1)%len(alphabet)]), (n-1)/len(alphabet)+1)
	case ordinalNumerals[format].digits != "":
		return formatNumeral(decimal, format)
	case format == "lowerRoman" && n < 4000:
		return strings.ToLower(formatRoman(n))
	case format == "upperRoman" && n < 4000:
		return formatRoman(n)
	case format == "hebrew1" && n < 100:
		letters := strings.TrimSpace(string([]rune(" יכלמנסעפצ")[n/10]) + string([]rune(" אבגדהוזחט")[n%10]))
		return strings.NewReplacer("יה", "טו", "יו", "טז").Replace(letters)
	case format == "numberInDash":
		return "- " + decimal + " -"
	case format == "hex":
		return fmt.Sprintf("%X", n)
	case format == "ordinal" && n%10 >= 1 && n%10 <= 3 && n/10%10 != 1:
		return decimal + []string{"st", "nd", "rd"}[n%10-1]
	case format == "ordinal":
		return decimal + "th"
	case format == "cardinalText" && n <= len(cardinalWords):
		return cardinalWords[n-1]
	case format == "ordinalText" && n <= len(ordinalWords):
		return ordinalWords[n-1]
	}
	return decimal
}

var (
	cardinalWords = strings.Fields("One Two Three Four Five Six Seven Eight Nine Ten Eleven Twelve Thirteen Fourteen " +
		"Fifteen Sixteen Seventeen Eighteen Nineteen Twenty")
	ordinalWords = strings.Fields("First Second Third Fourth Fifth Sixth Seventh Eighth Ninth Tenth Eleventh Twelfth " +
		"Thirteenth Fourteenth Fifteenth Sixteenth Seventeenth Eighteenth Nineteenth Twentieth")
)

// formatNumeral converts decimal, which has at most four digits, to a format of ordinalNumerals.
func formatNumeral(decimal, format string) string {
	var text []rune
	numerals := ordinalNumerals[format]
	digits, units := []rune(numerals.digits), []rune(numerals.units)
	for i, c := range decimal {
		switch power := len(decimal) - 1 - i; {
		case len(units) == 0 || power == 0 && c != '0':
			text = append(text, digits[c-'0'])
		case c == '0':
			if numerals.hasZero && power > 0 && decimal[i+1] != '0' {
				text = append(text, digits[0])
			}
		case c == '1' && power <= numerals.implicitOneCount && (i == 0 || !numerals.hasZero):
			text = append(text, units[power-1])
		default:
			text = append(text, digits[c-'0'], units[power-1])
		}
	}
	return string(text)
}

func formatRoman(n int) string {
	var text strings.Builder
	numerals := strings.Fields("M CM D CD C XC L XL X IX V IV I")
	for i, value := range []int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1} {
		text.WriteString(strings.Repeat(numerals[i], n/value))
		n %= value
	}
	return text.String()
}
