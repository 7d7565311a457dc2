package backup

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"roost/internal/platform/db"
)

const (
	chunkBytes    = 1 << 20   // a member ends with the row that exceeds this size
	maxChunkBytes = 512 << 20 // far above any row that Roost writes
)

// addRows adds every table of a snapshot, and counts the rows.
func (w *writer) addRows(ctx context.Context, s *db.Snapshot) (count int, err error) {
	tables, err := s.ListTables(ctx)
	if err != nil {
		return 0, err
	}
	var chunk bytes.Buffer
	writeLine := func(value any) error {
		return errors.Join(json.MarshalWrite(&chunk, value, jsontext.EscapeForJS(true)), chunk.WriteByte('\n'))
	}
	for _, table := range tables {
		flushChunk := func() error {
			defer chunk.Reset()
			if chunk.Len() > maxChunkBytes {
				return fmt.Errorf("a row is larger than %d bytes", maxChunkBytes)
			}
			return w.addMember(fmt.Sprint(rowsPrefix, table, "/", count), chunk.Bytes())
		}
		err := s.ScanTable(ctx, table, func(columns []string, row []any) (err error) {
			if chunk.Len() == 0 {
				err = writeLine(columns)
			}
			for i, value := range row {
				row[i] = encodeValue(value)
			}
			count++
			if err = errors.Join(err, writeLine(row)); err != nil || chunk.Len() < chunkBytes {
				return err
			}
			return flushChunk()
		})
		if err == nil && chunk.Len() > 0 {
			err = flushChunk()
		}
		if err != nil {
			return 0, fmt.Errorf("copying the table %s: %w", table, err)
		}
	}
	return count, nil
}

// encodeValue wraps in base64 what JSON has no form for: {"bytes": …}, and {"text": …} for text that is not UTF-8.
func encodeValue(value any) any {
	switch v := value.(type) {
	case []byte:
		return map[string]string{"bytes": base64.StdEncoding.EncodeToString(v)}
	case string:
		if !utf8.ValidString(v) {
			return map[string][]byte{"text": []byte(v)}
		}
	}
	return value
}

// decodeValue reverses encodeValue. An integer keeps all of its 64 bits.
func decodeValue(raw jsontext.Value) (value any, err error) {
	if integer, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return integer, nil
	} else if kind := raw.Kind(); kind != '{' && kind != '[' {
		err = json.Unmarshal(raw, &value)
		return value, err
	}
	var encoded map[string][]byte
	if err := json.Unmarshal(raw, &encoded); err != nil {
		return nil, err
	} else if data, ok := encoded["bytes"]; ok {
		return append([]byte{}, data...), nil // a nil slice would be stored as NULL
	} else if text, ok := encoded["text"]; ok {
		return string(text), nil
	}
	return nil, errors.New("a value is of no known type")
}

func decodeRows(chunk io.Reader) (columns []string, rows [][]any, err error) {
	lines := jsontext.NewDecoder(io.LimitReader(chunk, maxChunkBytes))
	if err := json.UnmarshalDecode(lines, &columns); err != nil {
		return nil, nil, err
	}
	for {
		var values []jsontext.Value
		if err := json.UnmarshalDecode(lines, &values); err == io.EOF {
			return columns, rows, nil
		} else if err != nil {
			return nil, nil, err
		} else if len(values) != len(columns) {
			return nil, nil, fmt.Errorf("a row has %d values for %d columns", len(values), len(columns))
		}
		row := make([]any, len(values))
		for i, value := range values {
			if row[i], err = decodeValue(value); err != nil {
				return nil, nil, err
			}
		}
		rows = append(rows, row)
	}
}
