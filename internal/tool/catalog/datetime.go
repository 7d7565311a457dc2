package catalog

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for hosts that have no zone database

	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

type datetimeArgs struct {
	Time       string `json:"time,omitempty" jsonschema:"2025-03-09, 2025-03-09T14:30 or RFC 3339; now by default"`
	Timezone   string `json:"timezone,omitempty" jsonschema:"IANA zone of time and until, like Asia/Tokyo; else UTC"`
	ToTimezone string `json:"to_timezone,omitempty" jsonschema:"An IANA zone to convert the result to"`
	AddYears   int32  `json:"add_years,omitempty"`
	AddMonths  int32  `json:"add_months,omitempty"`
	AddDays    int32  `json:"add_days,omitempty"`
	AddHours   int32  `json:"add_hours,omitempty"`
	AddMinutes int32  `json:"add_minutes,omitempty"`
	Until      string `json:"until,omitempty" jsonschema:"A second time, or now: also gives the span from the result to it"`
}

var datetimeSpec = tool.Define[datetimeArgs]("datetime",
	"Tell the date and time in any time zone, and do date arithmetic.\nAmounts to add may be negative.")

type datetime struct{ now func() time.Time }

func (d datetime) runTool(_ context.Context, args datetimeArgs) (tool.Result, error) {
	zone, err := loadZone(args.Timezone)
	if err != nil {
		return tool.Result{}, err
	}
	t, err := d.parseTime(args.Time, zone)
	if err != nil {
		return tool.Result{}, err
	}
	if t = args.addOffsets(t); t.Year() < 1 || t.Year() > 9999 {
		return tool.Result{}, apperr.Invalid.New("The result is outside the years 1 to 9999.")
	}
	lines := []string{formatTime(t)}
	if args.ToTimezone != "" {
		targetZone, err := loadZone(args.ToTimezone)
		if err != nil {
			return tool.Result{}, err
		}
		lines = append(lines, "That is "+formatTime(t.In(targetZone)))
	}
	if args.Until != "" {
		until, err := d.parseTime(args.Until, zone)
		if err != nil {
			return tool.Result{}, err
		}
		lines = append(lines, formatSpan(t, until))
	}
	return tool.Result{Output: strings.Join(lines, "\n")}, nil
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // the server's zone is unrelated to the user's
		return nil, apperr.Invalid.New("Unknown time zone %q. Use an IANA name, such as America/New_York.", name)
	}
	return zone, nil
}

func (d datetime) parseTime(text string, zone *time.Location) (time.Time, error) {
	if text = strings.TrimSpace(text); strings.EqualFold(cmp.Or(text, "now"), "now") {
		return d.now().In(zone), nil
	}
	iso := strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{
		time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly,
	} {
		if t, err := time.ParseInLocation(layout, iso, zone); err == nil {
			return t.In(zone), nil
		}
	}
	return time.Time{}, apperr.Invalid.New("%q is not a date or time such as 2025-03-09 or 2025-03-09T14:30.", text)
}

// addOffsets adds the calendar offsets first, keeping the time of day, and then the elapsed time. The day is clamped: 31
// January plus one month is the last day of February.
func (args datetimeArgs) addOffsets(t time.Time) time.Time {
	if args.AddYears != 0 || args.AddMonths != 0 || args.AddDays != 0 { // AddDate may switch UTC offset within a repeated DST hour
		months := 12*int(args.AddYears) + int(args.AddMonths)
		lastDay := time.Date(t.Year(), t.Month()+time.Month(months)+1, 0, 0, 0, 0, 0, time.UTC).Day()
		t = t.AddDate(0, months, min(0, lastDay-t.Day())+int(args.AddDays))
	}
	return time.Unix(t.Unix()+3600*int64(args.AddHours)+60*int64(args.AddMinutes), 0).In(t.Location())
}

func formatTime(t time.Time) string {
	_, week := t.ISOWeek()
	return fmt.Sprintf("%s (%s, ISO week %d, %s)", t.Format(time.RFC3339), t.Weekday(), week, t.Location())
}

// formatSpan counts in seconds, since a time.Duration overflows at 292 years.
func formatSpan(from, to time.Time) string {
	toEpochDay := func(t time.Time) int64 {
		return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix() / 86400
	}
	days, seconds, direction := toEpochDay(to)-toEpochDay(from), to.Unix()-from.Unix(), "later"
	if seconds < 0 {
		days, seconds, direction = -days, -seconds, "earlier"
	}
	return fmt.Sprintf("%s is %d calendar days %s (%d h %d min %d s elapsed)",
		to.Format(time.RFC3339), days, direction, seconds/3600, seconds/60%60, seconds%60)
}
