package search

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/fnv"
	"sort"
	"strings"
)

// Version changes whenever Build would give other bytes for the same pages.
const Version = 3

// formatVersion identifies the stored form. A segment of an earlier Version is searched until it is built again, so Decode
// must accept every released form.
const formatVersion = 2

// ErrCorrupt is returned by Decode for data that is not a complete segment.
var ErrCorrupt = errors.New("the index segment is corrupt")

// Segment is the text and keyword index of one document. It is immutable, and is read in place from its stored form,
// in which every number outside the posting lists is a little-endian uint32:
//
//	checksum of the rest, formatVersion, language
//	chunk count, then page, start, end and length in words of each
//	five tables: page texts, locators, section titles, terms by hash, posting lists
//	the hash of each term
//	level, page and offset of each section
type Segment struct {
	data                                     []byte
	language                                 language
	chunks, hashes, sectionStarts            []byte
	wordCount                                int
	texts, locators, titles, terms, postings table
}

type chunk struct{ page, start, end, length uint32 }

const chunkBytes = 16

// A table is a list of byte strings. It is stored as their count, the offset at which each ends, and their bytes.
type table struct{ ends, data []byte }

func (t table) len() int { return len(t.ends) / 4 }

func (t table) getItem(i int) []byte {
	var start uint32
	if i > 0 {
		start = getUint32(t.ends, i-1)
	}
	return t.data[start:getUint32(t.ends, i)]
}

// getUint32 returns the ith uint32 of data.
func getUint32(data []byte, i int) uint32 { return binary.LittleEndian.Uint32(data[4*i:]) }

// Bytes returns the stored form, which the caller must not change.
func (s *Segment) Bytes() []byte { return s.data }

// Size returns the memory that the segment holds, in bytes.
func (s *Segment) Size() int { return len(s.data) }

// PageCount returns the number of pages.
func (s *Segment) PageCount() int { return s.texts.len() }

// GetPage returns page n, numbered from 1. The caller sets Filename and ChunkID.
func (s *Segment) GetPage(n int) Passage {
	return Passage{Page: n, Locator: string(s.locators.getItem(n - 1)), Text: string(s.texts.getItem(n - 1))}
}

// ChunkCount returns the number of chunks.
func (s *Segment) ChunkCount() int { return len(s.chunks) / chunkBytes }

// GetChunk returns chunk i, numbered from 0. The caller sets Filename and ChunkID.
func (s *Segment) GetChunk(i int) Passage {
	c := s.getChunkRecord(i)
	page := int(c.page)
	locator := s.locators.getItem(page)
	if section := s.FindSection(i); len(locator) == 0 && section >= 0 {
		locator = s.titles.getItem(section)
	}
	return Passage{Page: page + 1, Locator: string(locator), Text: string(s.texts.getItem(page)[c.start:c.end])}
}

func (s *Segment) getChunkRecord(i int) chunk {
	record := s.chunks[i*chunkBytes:]
	return chunk{getUint32(record, 0), getUint32(record, 1), getUint32(record, 2), getUint32(record, 3)}
}

// findPostings returns a term's posting list, which is empty if no chunk has the term.
func (s *Segment) findPostings(term string) []byte {
	termHash := hashTerm(term)
	i, found := sort.Find(s.terms.len(), func(i int) int {
		if hash := getUint32(s.hashes, i); hash != termHash {
			return cmp.Compare(termHash, hash)
		}
		return strings.Compare(term, string(s.terms.getItem(i)))
	})
	if !found {
		return nil
	}
	return s.postings.getItem(i)
}

// hashTerm is 32-bit FNV-1a. Terms are ordered by it first, so that a look-up touches little memory but the hashes.
func hashTerm(term string) uint32 {
	hash := fnv.New32a()
	hash.Write([]byte(term))
	return hash.Sum32()
}

func encodeSegment(lang language, chunks []chunk, starts []sectionStart, texts, locators, titles, terms []string, postings [][]byte) *Segment {
	size := 16 + len(chunks)*chunkBytes + getTableSize(texts) + getTableSize(locators) +
		getTableSize(titles) + getTableSize(terms) + getTableSize(postings) + 4*len(terms) + len(starts)*sectionStartBytes
	data := appendUint32s(make([]byte, 0, size), 0, formatVersion, uint32(lang), uint32(len(chunks)))
	for _, c := range chunks {
		data = appendUint32s(data, c.page, c.start, c.end, c.length)
	}
	for _, table := range [][]string{texts, locators, titles, terms} {
		data = appendTable(data, table)
	}
	data = appendTable(data, postings)
	for _, term := range terms {
		data = appendUint32s(data, hashTerm(term))
	}
	for _, m := range starts {
		data = appendUint32s(data, m.level, m.page, m.offset)
	}
	binary.LittleEndian.PutUint32(data, crc32.ChecksumIEEE(data[4:]))
	segment, err := Decode(data)
	if err != nil {
		panic("search: a document of 4 GiB or more cannot be indexed")
	}
	return segment
}

func appendUint32s(data []byte, numbers ...uint32) []byte {
	for _, n := range numbers {
		data = binary.LittleEndian.AppendUint32(data, n)
	}
	return data
}

func getTableSize[T string | []byte](items []T) int {
	size := 4
	for _, item := range items {
		size += 4 + len(item)
	}
	return size
}

func appendTable[T string | []byte](data []byte, items []T) []byte {
	data = appendUint32s(data, uint32(len(items)))
	var end uint32
	for _, item := range items {
		end += uint32(len(item))
		data = appendUint32s(data, end)
	}
	for _, item := range items {
		data = append(data, item...)
	}
	return data
}

// Decode checks a segment's stored form and returns a view of it. The segment keeps data, and copies nothing.
func Decode(data []byte) (*Segment, error) {
	r := reader{rest: data}
	if r.readUint32() != crc32.ChecksumIEEE(r.rest) || r.readUint32() != formatVersion {
		return nil, ErrCorrupt
	}
	s := &Segment{data: data, language: language(r.readUint32())}
	s.chunks = r.readBytes(uint64(r.readUint32()) * chunkBytes)
	s.texts, s.locators, s.titles, s.terms, s.postings = r.readTable(), r.readTable(), r.readTable(), r.readTable(), r.readTable()
	s.hashes = r.readBytes(uint64(s.terms.len()) * 4)
	s.sectionStarts = r.readBytes(uint64(s.titles.len()) * sectionStartBytes)
	if r.failed || len(r.rest) > 0 || s.language >= language(len(languages)) ||
		s.texts.len() != s.locators.len() || s.terms.len() != s.postings.len() {
		return nil, ErrCorrupt
	}
	for i := range s.ChunkCount() {
		c := s.getChunkRecord(i)
		if c.page >= uint32(s.PageCount()) || c.start > c.end || c.end > uint32(len(s.texts.getItem(int(c.page)))) {
			return nil, ErrCorrupt
		}
		s.wordCount += int(c.length)
	}
	return s, nil
}

// reader yields empty values once it has failed, so that Decode checks only at the end.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) readBytes(size uint64) (data []byte) {
	if r.failed = r.failed || size > uint64(len(r.rest)); !r.failed {
		data, r.rest = r.rest[:size], r.rest[size:]
	}
	return data
}

func (r *reader) readUint32() uint32 {
	if data := r.readBytes(4); !r.failed {
		return getUint32(data, 0)
	}
	return 0
}

func (r *reader) readTable() table {
	t := table{ends: r.readBytes(uint64(r.readUint32()) * 4)}
	var end uint32
	for i := range t.len() {
		r.failed = r.failed || getUint32(t.ends, i) < end
		end = getUint32(t.ends, i)
	}
	t.data = r.readBytes(uint64(end))
	return t
}
