package usage

import (
	"time"

	"roost/internal/platform/apperr"
)

// Amount is the aggregated usage of a set of model calls.
type Amount struct {
	Calls            int64   `json:"calls"`
	UnreportedCalls  int64   `json:"unreportedCalls" doc:"Those whose tokens are partly or wholly estimated."`
	PromptTokens     int64   `json:"promptTokens" doc:"Includes cachedTokens."`
	CachedTokens     int64   `json:"cachedTokens"`
	CompletionTokens int64   `json:"completionTokens"`
	UnpricedTokens   int64   `json:"unpricedTokens" doc:"Used while their model had no price, so cost leaves them out."`
	Cost             float64 `json:"cost" doc:"Dollars."`
}

func (a Amount) getTotalTokens() int64 { return a.PromptTokens + a.CompletionTokens }

func (a Amount) addAmount(b Amount) Amount {
	return Amount{
		a.Calls + b.Calls, a.UnreportedCalls + b.UnreportedCalls, a.PromptTokens + b.PromptTokens, a.CachedTokens + b.CachedTokens,
		a.CompletionTokens + b.CompletionTokens, a.UnpricedTokens + b.UnpricedTokens, a.Cost + b.Cost,
	}
}

// Spent is the usage that counts against a budget limit.
type Spent struct {
	Tokens int64   `json:"tokens"`
	Cost   float64 `json:"cost" doc:"Dollars."`
}

func (s Spent) addSpent(t Spent) Spent { return Spent{s.Tokens + t.Tokens, s.Cost + t.Cost} }

// Month is a calendar month in UTC, such as "2027-01".
type Month string

const monthLayout = "2006-01"

// GetMonth returns the month that contains t.
func GetMonth(t time.Time) Month { return Month(t.UTC().Format(monthLayout)) }

// ParseMonth parses text in the form YYYY-MM.
func ParseMonth(text string) (Month, error) {
	t, err := time.Parse(monthLayout, text)
	if err != nil {
		return "", apperr.Invalid.New("Parameter 'month' must be a year and a month, such as 2027-01.")
	}
	return GetMonth(t), nil
}

// getEndTime returns the start of the next month.
func (m Month) getEndTime() time.Time {
	start, _ := time.Parse(monthLayout, string(m)) // both constructors produce valid values
	return start.AddDate(0, 1, 0)
}
