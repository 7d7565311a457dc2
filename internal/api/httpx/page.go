package httpx

import (
	"strconv"

	"roost/internal/platform/apperr"
)

// Paging is the query of a list. Embed it in a route's input.
type Paging struct {
	Cursor string `query:"cursor" doc:"The nextCursor of the page before."`
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"200"`
}

// ParseIntCursor parses the cursor of a list that is ordered by an integer. It returns 0 for the first page.
func (p Paging) ParseIntCursor() (int64, error) {
	n, err := strconv.ParseInt(p.Cursor, 10, 64)
	if err != nil && p.Cursor != "" {
		return 0, apperr.Invalid.New("Parameter 'cursor' must be the nextCursor of the page before.")
	}
	return n, nil
}

// Page is the reply of a list.
type Page[T any] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"nextCursor" doc:"Null on the last page."`
}

// NewPage builds a page from up to p.Limit+1 rows. The extra row only indicates that another page follows.
func NewPage[Row, T any](p Paging, rows []Row, toItem func(Row) T, getCursor func(Row) string) (page Page[T]) {
	if len(rows) > p.Limit {
		rows = rows[:p.Limit]
		page.NextCursor = new(getCursor(rows[p.Limit-1]))
	}
	for _, row := range rows {
		page.Items = append(page.Items, toItem(row))
	}
	return page
}

// NewPageReply returns a reply whose body is the result of NewPage.
func NewPageReply[Row, T any](p Paging, rows []Row, toItem func(Row) T, getCursor func(Row) string) *Reply[Page[T]] {
	return &Reply[Page[T]]{Body: NewPage(p, rows, toItem, getCursor)}
}
