package search

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/romanian"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/tamil"
	"github.com/blevesearch/snowballstem/turkish"
)

// A language is an index into languages. It selects the stemmer for Latin-script words; other scripts have a fixed stemmer.
// A query is analysed once for each document language, so that their terms match.
type language uint32

// languages is part of the stored form: a change to it needs a new Version. The first is the default.
var languages = [...]struct {
	stem          func(*snowballstem.Env) bool
	functionWords string
}{
	{english.Stem, "the of and to a an in is are was were be been it its that this these those for on with as at by " +
		"from or do does did has have had what which who whom when where why how i you we they he she s t"},
	{german.Stem, "der die das den dem des ein eine einer einen und oder ist sind war wird wurde werden in im zu von " +
		"mit auf für an es sich sie ich hat was wer wie wo wann warum welche welcher welches"},
	{french.Stem, "le la les l un une des de d du et ou est sont a à au aux en dans pour par sur que qu qui ce il " +
		"elle je se quel quelle quels quand comment où pourquoi"},
	{spanish.Stem, "el la los las un una de del y o es son a al en para por con que se su lo como qué cuál quién " +
		"cuándo cómo dónde"},
	{portuguese.Stem, "o a os as um uma de do da dos das e ou é são ao em no na para por com que se qual quem " +
		"quando como onde"},
	{italian.Stem, "il lo la i gli le l un una di del della dei e o è sono a al in nel per con da che si quale chi " +
		"quando come dove cosa"},
	{dutch.Stem, "de het een van en of is zijn was wordt in op te voor met aan dat die er ik wat wie hoe waar wanneer"},
	{swedish.Stem, "och att det den en ett är som på av för med till i har de om jag vad vem hur var när"},
	{danish.Stem, "og at det den en et er som på af for med til i har de om jeg blev efter hvad hvem hvordan hvor"},
	{norwegian.Stem, "og å at det den en et er som på av for med til i har de om jeg ble etter hva hvem hvordan hvor"},
	{finnish.Stem, "ja on oli ovat että se hän tai kun kuin myös joka sekä mutta tämä mikä mitä kuka miten missä"},
	{hungarian.Stem, "a az és egy hogy is van volt vagy meg ez mint csak már mi ki hol mikor hogyan"},
	{romanian.Stem, "și şi în de la a al cu un o este sunt pe din care pentru că se ce cine cum unde când"},
	{turkish.Stem, "ve bir bu da de için ile olarak olan veya gibi daha mi ne nedir kim nasıl nerede hangi"},
}

// functionWords maps a stop word to the bit set of the languages that have it.
var functionWords = sync.OnceValue(func() map[string]uint32 {
	sets := map[string]uint32{}
	for i, l := range languages {
		for word := range strings.FieldsSeq(l.functionWords) {
			sets[word] |= 1 << i
		}
	}
	return sets
})

// isFunctionWord is false for a word in capitals, which may be a name: IT, WHO.
func (l language) isFunctionWord(word string) bool {
	if utf8.RuneCountInString(word) > 1 && word == strings.ToUpper(word) {
		return false
	}
	return functionWords()[foldWord(word)]&(1<<l) != 0
}

// detectLanguage returns the language with the most function words among a document's distinct words, each weighed
// by its count. Single letters are left out, since formulas and tables are full of them.
func detectLanguage(vocabulary []wordCount) language {
	var counts [len(languages)]int
	for _, w := range vocabulary {
		if set := functionWords()[w.folded]; set != 0 && len(w.folded) > 1 {
			for l := range counts {
				counts[l] += w.count * int(set>>l&1)
			}
		}
	}
	return language(slices.Index(counts[:], slices.Max(counts[:])))
}

// maxTermBytes bounds a term. Longer words are hashes or encoded data, which a prefix distinguishes.
const maxTermBytes = 80

// stemWord returns the form in which a folded word is indexed.
func (l language) stemWord(word string) string {
	if len(word) > maxTermBytes {
		return word[:maxTermBytes]
	}
	var stem func(*snowballstem.Env) bool
	switch first, _ := utf8.DecodeRuneInString(word); {
	case unicode.Is(unicode.Latin, first):
		stem = languages[l].stem
	case unicode.Is(unicode.Cyrillic, first):
		stem = russian.Stem
	case unicode.Is(unicode.Arabic, first):
		stem = arabic.Stem
	case unicode.Is(unicode.Tamil, first):
		stem = tamil.Stem
	default:
		return removeAccents(word)
	}
	env := snowballstem.NewEnv(word)
	stem(env)
	return removeAccents(env.Current())
}
