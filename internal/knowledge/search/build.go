package search

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// maxHeadingBytes bounds the locator whose words are added to each chunk that stands under it.
const maxHeadingBytes = 200

// Page is a page of a document, or a section of one that has no pages.
type Page struct {
	Text     string
	Locator  string
	Headings []Heading // of the sections that start on it
}

// wordCount is one spelling of a word, and how often a document has it.
type wordCount struct {
	folded string
	count  int
}

// builder numbers a document's distinct words, so that each is folded and stemmed once.
type builder struct {
	ids        map[string]uint32
	vocabulary []wordCount
	text       []uint32 // the words of every chunk, in order
	chunks     []chunk
	starts     []sectionStart
	titles     []string
}

// Build chunks and indexes one document, which must hold less than 4 GiB of text.
func Build(pages []Page) *Segment {
	size := 0
	for _, page := range pages {
		size += len(page.Text)
	}
	distinct := min(size/40, 1<<15) // estimates for prose, which avoid most reallocation
	b := builder{
		ids:        make(map[string]uint32, distinct),
		vocabulary: make([]wordCount, 0, distinct),
		text:       make([]uint32, 0, size/6),
	}
	texts, locators := make([]string, len(pages)), make([]string, len(pages))
	for p, page := range pages {
		texts[p], locators[p] = page.Text, page.Locator
		b.addPage(p, page)
	}
	lang := detectLanguage(b.vocabulary)
	terms, postings := b.buildPostings(lang)
	return encodeSegment(lang, b.chunks, b.starts, texts, locators, b.titles, terms, postings)
}

// addPage counts a chunk's heading among its words, unless the chunk holds the heading itself.
func (b *builder) addPage(n int, page Page) {
	starts := locateHeadings(n, page.Text, page.Headings)
	b.starts = append(b.starts, starts...)
	for _, h := range page.Headings {
		b.titles = append(b.titles, h.Title)
	}
	for i, s := range splitAtSections(page.Text, starts) {
		c := chunk{page: uint32(n), start: uint32(s.start), end: uint32(s.end)}
		heading, containsHeading := page.Locator, i == 0
		if section := findSectionIndex(c, len(b.starts), func(i int) sectionStart { return b.starts[i] }); heading == "" && section >= 0 {
			m := b.starts[section]
			heading, containsHeading = b.titles[section], m.page == c.page && m.offset >= c.start
		}
		length := b.addWords(page.Text[s.start:s.end])
		if !containsHeading && len(heading) <= maxHeadingBytes {
			length += b.addWords(heading)
		}
		c.length = uint32(length)
		b.chunks = append(b.chunks, c)
	}
}

// addWords appends the words of text, and returns how many there were.
func (b *builder) addWords(text string) int {
	before := len(b.text)
	for word := range splitWords(text) {
		id, ok := b.ids[word]
		if !ok {
			id = uint32(len(b.vocabulary))
			b.ids[word] = id
			b.vocabulary = append(b.vocabulary, wordCount{folded: foldWord(word)})
		}
		b.vocabulary[id].count++
		b.text = append(b.text, id)
	}
	return len(b.text) - before
}

// postingList is written as a pair of varints for each chunk that has the term: the distance from the chunk before,
// and the term's count.
type postingList struct {
	term         string
	hash         uint32
	data         []byte
	chunk, count uint64 // the last chunk written; the count in the chunk being read
}

// buildPostings returns the terms in their stored order, and the posting list of each.
func (b *builder) buildPostings(lang language) (terms []string, postings [][]byte) {
	byTerm := make(map[string]*postingList, len(b.vocabulary))
	byWord := make([]*postingList, len(b.vocabulary))
	lists := make([]*postingList, 0, len(b.vocabulary))
	for id, word := range b.vocabulary {
		term := lang.stemWord(word.folded)
		if byWord[id] = byTerm[term]; byWord[id] == nil {
			list := &postingList{term: term, hash: hashTerm(term)}
			byWord[id], byTerm[term], lists = list, list, append(lists, list)
		}
	}
	rest := b.text
	for i, c := range b.chunks {
		for _, id := range rest[:c.length] {
			byWord[id].count++
		}
		for _, id := range rest[:c.length] {
			if list := byWord[id]; list.count > 0 {
				list.data = binary.AppendUvarint(binary.AppendUvarint(list.data, uint64(i)-list.chunk), list.count)
				list.chunk, list.count = uint64(i), 0
			}
		}
		rest = rest[c.length:]
	}
	slices.SortFunc(lists, func(a, b *postingList) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Compare(a.term, b.term)
	})
	terms, postings = make([]string, len(lists)), make([][]byte, len(lists))
	for i, list := range lists {
		terms[i], postings[i] = list.term, list.data
	}
	return terms, postings
}
