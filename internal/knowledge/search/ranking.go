package search

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

const (
	// BM25's customary parameters.
	k1, lengthWeight = 1.2, 0.75

	// maxQueryWords bounds the work for a long query. The first and last words are retained, since the question is usually
	// at one end.
	maxQueryWords = 256
)

// Hit is a chunk that matches a query.
type Hit struct {
	Segment int // the id given to Ranking.Add
	Chunk   int
	Score   float64
}

// Ranking scores the chunks of any number of segments for one query by BM25, as if they were one index. It copies
// what it needs from each, so they need not all be in memory at once. It is not safe for concurrent use.
type Ranking struct {
	query            []string                    // distinct words
	terms            [len(languages)][]queryTerm // the query in each language met so far
	chunkFrequencies []int                       // for each word of the query, the number of chunks that have it
	matches          []match
	spans            map[int][2]int // by segment id: where its matches start and end
	buffer           []posting      // unused capacity for postings, allocated in blocks

	chunkCount, wordCount int
}

// queryTerm is a word of the query, stemmed for one language.
type queryTerm struct {
	text   string
	scored bool
}

// match is where one word of the query occurs in one segment.
type match struct {
	segment, chunkCount, word int
	postings                  []posting
}

type posting struct {
	chunk         uint32
	count, length uint16
}

// NewRanking starts a search for the words of query. It has no operators.
func NewRanking(query string) *Ranking {
	var distinct []string
	seen := map[string]bool{}
	for word := range splitWords(query) {
		if !seen[word] {
			seen[word] = true
			distinct = append(distinct, word)
		}
	}
	if len(distinct) > maxQueryWords {
		distinct = slices.Delete(distinct, maxQueryWords/2, len(distinct)-maxQueryWords/2)
	}
	return &Ranking{query: distinct, chunkFrequencies: make([]int, len(distinct)), spans: map[int][2]int{}}
}

// analyseQuery returns the query's terms in lang. Each term is scored once, and function words only if there are no others:
// in a small corpus, "what" can be as rare as a content word.
func (r *Ranking) analyseQuery(lang language) []queryTerm {
	if r.terms[lang] != nil {
		return r.terms[lang]
	}
	hasContentWord := slices.ContainsFunc(r.query, func(word string) bool { return !lang.isFunctionWord(word) })
	for _, word := range r.query {
		term := queryTerm{text: lang.stemWord(foldWord(word)), scored: true}
		if term.text == "" || hasContentWord && lang.isFunctionWord(word) || slices.Contains(r.terms[lang], term) {
			term.scored = false
		}
		r.terms[lang] = append(r.terms[lang], term)
	}
	return r.terms[lang]
}

// Add searches one segment. The order of calls does not affect the result.
func (r *Ranking) Add(id int, s *Segment) {
	r.chunkCount += s.ChunkCount()
	r.wordCount += s.wordCount
	first := len(r.matches)
	for word, term := range r.analyseQuery(s.language) {
		list := s.findPostings(term.text)
		// A word that is not scored here is still counted, or "the" would seem rare in a German document beside this.
		frequency := countPostings(list)
		r.chunkFrequencies[word] += frequency
		if term.scored && frequency > 0 {
			if len(r.buffer) < frequency {
				r.buffer = make([]posting, max(frequency, min(r.chunkCount, 4096)))
			}
			r.matches = append(r.matches, match{id, s.ChunkCount(), word, s.decodePostings(list, r.buffer[:0:frequency])})
			r.buffer = r.buffer[frequency:]
		}
	}
	if len(r.matches) > first {
		r.spans[id] = [2]int{first, len(r.matches)}
	}
}

// countPostings counts the bytes that end a varint, of which a posting has two.
func countPostings(list []byte) int {
	continued := 0
	for _, b := range list {
		continued += int(b >> 7)
	}
	return (len(list) - continued) / 2
}

// decodePostings stops at anything malformed: Decode does not read the lists.
func (s *Segment) decodePostings(list []byte, postings []posting) []posting {
	for chunk := uint64(0); ; {
		gap, n := binary.Uvarint(list)
		if n <= 0 {
			return postings
		}
		count, m := binary.Uvarint(list[n:])
		if chunk += gap; m <= 0 || chunk >= uint64(s.ChunkCount()) {
			return postings
		}
		postings = append(postings, posting{uint32(chunk), uint16(count), uint16(s.getChunkRecord(int(chunk)).length)})
		list = list[n+m:]
	}
}

// GetTopHits returns at most limit hits, the best first. Ties are in the order of segment id and chunk.
func (r *Ranking) GetTopHits(limit int) []Hit {
	if limit <= 0 {
		return nil
	}
	best := topHits{limit: limit}
	weights := r.computeWeights()
	var scores []float64
	for i, m := range r.matches {
		if len(scores) < m.chunkCount {
			scores = make([]float64, m.chunkCount) // only at a segment's first match, when all are zero
		}
		for _, p := range m.postings {
			scores[p.chunk] += weights.scorePosting(m.word, p)
		}
		if i+1 < len(r.matches) && r.matches[i+1].segment == m.segment {
			continue
		}
		for chunk, score := range scores[:m.chunkCount] {
			if score > 0 && score >= best.minScore {
				best.addHit(Hit{m.segment, chunk, score})
			}
		}
		clear(scores[:m.chunkCount])
	}
	best.sortAndTruncate()
	return best.hits
}

// scoreChunk returns the score of one chunk, which is zero if it has no word of the query.
func (r *Ranking) scoreChunk(weights weights, segment, chunk int) (score float64) {
	span := r.spans[segment]
	for _, m := range r.matches[span[0]:span[1]] {
		i, found := slices.BinarySearchFunc(m.postings, chunk, func(p posting, chunk int) int { return int(p.chunk) - chunk })
		if found {
			score += weights.scorePosting(m.word, m.postings[i])
		}
	}
	return score
}

// weights are the parts of BM25 that depend on all the segments.
type weights struct {
	idf     []float64 // of each word of the query
	perWord float64   // of a chunk's length
}

func (r *Ranking) computeWeights() weights {
	w := weights{perWord: k1 * lengthWeight * float64(r.chunkCount) / float64(max(r.wordCount, 1))}
	for _, frequency := range r.chunkFrequencies {
		w.idf = append(w.idf, (k1+1)*math.Log(1+(float64(r.chunkCount-frequency)+0.5)/(float64(frequency)+0.5)))
	}
	return w
}

func (w weights) scorePosting(word int, p posting) float64 {
	count := float64(p.count)
	return w.idf[word] * count / (count + k1*(1-lengthWeight) + w.perWord*float64(p.length))
}

// topHits collects the best limit hits, sorting only when it holds twice that many.
type topHits struct {
	limit    int
	hits     []Hit
	minScore float64 // no lower score can be among the best
}

func (l *topHits) addHit(hit Hit) {
	if l.hits = append(l.hits, hit); len(l.hits)/2 >= l.limit {
		l.sortAndTruncate()
	}
}

func (l *topHits) sortAndTruncate() {
	slices.SortFunc(l.hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Segment, b.Segment), cmp.Compare(a.Chunk, b.Chunk))
	})
	if len(l.hits) >= l.limit {
		l.hits = l.hits[:l.limit]
		l.minScore = l.hits[l.limit-1].Score
	}
}
