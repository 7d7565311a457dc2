// Package search splits text into passages and ranks them for a query. It does not depend on agents.
package search

// Passage is a piece of a document that was found or read, with what a citation needs.
type Passage struct {
	Filename string  `json:"filename"`          // the document's path inside the knowledge directory
	Page     int     `json:"page_number"`       // from 1
	Locator  string  `json:"locator,omitempty"` // the heading, sheet or slide, where the format has one
	ChunkID  string  `json:"chunk_id"`          // stable while the document's name and content stay the same
	Score    float64 `json:"score"`
	Text     string  `json:"text"`
	Notes    string  `json:"-"` // the document's warnings about content that was not extracted, one per line
}
