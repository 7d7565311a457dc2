package table

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"strconv"
	"strings"

	"roost/internal/knowledge/extract"
	"roost/internal/platform/apperr"
)

// BuildDatabase returns a serialized SQLite database with the tables of sources, followed by its checksum. It returns
// apperr.Conflict unless their schemas are expectedSchemas.
func BuildDatabase(ctx context.Context, sources []extract.Table, expectedSchemas []Schema) ([]byte, error) {
	tables := inferTables(sources)
	isExpected := len(tables) == len(expectedSchemas)
	for i := 0; isExpected && i < len(tables); i++ {
		isExpected = reflect.DeepEqual(tables[i].Schema, expectedSchemas[i])
	}
	if !isExpected {
		return nil, apperr.Conflict.New("The file has changed or is being indexed again. Try again in the next message.")
	}
	return serializeTables(ctx, tables)
}

// IsIntact reports whether image is an unmodified result of BuildDatabase.
func IsIntact(image []byte) bool {
	size := len(image) - crc32.Size
	return size > 0 && crc32.ChecksumIEEE(image[:size]) == binary.BigEndian.Uint32(image[size:])
}

// getStoredName returns the name of the table at index in a serialized database, which is shared between file names.
func getStoredName(index int) string { return "t" + strconv.Itoa(index) }

// formatCreateTable returns the statement that creates the table quotedName.
func formatCreateTable(quotedName string, columns []Column) string {
	definitions := make([]string, len(columns))
	for i, c := range columns {
		storageType := c.Type
		switch c.Type {
		case Date: // the driver would convert the values of a DATE column to time.Time
			storageType = Text
		case Boolean:
			storageType = Integer
		}
		definitions[i] = QuoteName(c.Name) + " " + string(storageType)
	}
	return "CREATE TABLE " + quotedName + " (" + strings.Join(definitions, ", ") + ")"
}

func serializeTables(ctx context.Context, tables []typedTable) (image []byte, err error) {
	database, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer database.Close()
	conn, err := database.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "PRAGMA journal_mode = OFF; BEGIN"); err != nil {
		return nil, err
	}
	for i, t := range tables {
		if err := insertTable(ctx, conn, getStoredName(i), t); err != nil {
			return nil, fmt.Errorf("storing table %d: %w", i, err)
		}
	}
	if _, err := conn.ExecContext(ctx, "COMMIT"); err != nil {
		return nil, err
	}
	err = conn.Raw(func(driverConn any) error {
		image, err = driverConn.(interface{ Serialize() ([]byte, error) }).Serialize()
		return err
	})
	return binary.BigEndian.AppendUint32(image, crc32.ChecksumIEEE(image)), err
}

func insertTable(ctx context.Context, conn *sql.Conn, name string, t typedTable) error {
	if _, err := conn.ExecContext(ctx, formatCreateTable(name, t.Columns)); err != nil {
		return err
	}
	insert, err := conn.PrepareContext(ctx, "INSERT INTO "+name+" VALUES (?"+strings.Repeat(", ?", len(t.Columns)-1)+")")
	if err != nil {
		return err
	}
	defer insert.Close()
	// With a cancellable context, the driver would start a goroutine for each row.
	values, rowCtx := make([]any, len(t.Columns)), context.WithoutCancel(ctx)
	for rowIndex := range t.RowCount {
		for columnIndex := range values {
			values[columnIndex] = t.getValue(rowIndex, columnIndex)
		}
		if _, err := insert.ExecContext(rowCtx, values...); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
