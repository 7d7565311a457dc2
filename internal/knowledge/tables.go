package knowledge

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"path"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/table"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// getDatabaseKey returns the blob key of the SQLite database with the tables of the text textKey.
func getDatabaseKey(textKey string) string { return textKey + ".sqlite" }

// encodeTableSchemas returns the stored form of the schemas of doc's tables, which is "" if it has none.
func encodeTableSchemas(doc *extract.Document) (string, error) {
	if len(doc.Tables) == 0 {
		return "", nil
	}
	encoded, err := json.Marshal(table.InferSchemas(doc.Tables))
	return string(encoded), err
}

// cachedCatalog is the catalog of the entries whose names and keys have the hash entriesHash.
type cachedCatalog struct {
	table.Catalog
	entriesHash uint64
}

var entriesSeed = maphash.MakeSeed()

// GetCatalog returns the tables of the readable documents. It uses the database only after a document has changed, and
// loads no table's data.
func (ix *Index) GetCatalog(ctx context.Context) (table.Catalog, error) {
	var hash maphash.Hash
	hash.SetSeed(entriesSeed)
	for _, e := range ix.entries {
		maphash.WriteComparable(&hash, [2]string{e.name, e.key})
	}
	if len(ix.entries) == 0 {
		return table.Catalog{}, nil
	} else if cached := ix.state.catalog.Load(); cached != nil && cached.entriesHash == hash.Sum64() {
		return cached.Catalog, nil
	}
	l, state, schemasByKey := ix.manager, ix.state, map[string][]table.Schema{}
	_, err := db.Collect(ctx, l.cfg.DB, func(row db.Row) (key string, err error) {
		var encoded string
		var schemas []table.Schema
		if err = row.Scan(&key, &encoded); err == nil {
			err = json.Unmarshal([]byte(encoded), &schemas)
		}
		schemasByKey[key] = schemas
		return key, err
	}, `SELECT blob_key, table_schemas FROM knowledge_texts
		WHERE blob_key IN (SELECT blob_key FROM knowledge_files WHERE anchor_id = $1) AND table_schemas <> ''`, l.getSource(state).Anchor)
	if err != nil {
		return table.Catalog{}, fmt.Errorf("reading the schemas of tables: %w", err)
	}
	var files []*table.File
	for _, e := range ix.entries {
		if schemas := schemasByKey[e.key]; len(schemas) > 0 {
			files = append(files, &table.File{
				Name: e.name, ID: e.computeID(), Schemas: schemas,
				LoadDatabase: func(ctx context.Context) ([]byte, error) { return l.loadDatabase(ctx, state, e, schemas) },
			})
		}
	}
	catalog := table.Catalog{}.AddFiles(files)
	state.catalog.Store(&cachedCatalog{catalog, hash.Sum64()})
	return catalog, nil
}

// loadDatabase returns the serialized database of e's tables. The first call on any server builds and stores it.
func (l *IndexManager) loadDatabase(ctx context.Context, s *indexState, e entry, schemas []table.Schema) ([]byte, error) {
	key := getDatabaseKey(e.key)
	lock, err := l.keyLocks.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	image, err := l.cfg.Blobs.Get(ctx, key)
	if err == nil && table.IsIntact(image) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return image, err
	}
	data, err := readDocument(l.getSource(s).FS, e)
	if errors.Is(err, errChanged) || err == nil && hashContent(e, data) != path.Base(e.key) {
		return nil, apperr.Conflict.New("It has just been changed or removed.")
	} else if err != nil {
		return nil, err
	}
	doc, err := l.cfg.Extractor.Extract(ctx, e.name, data)
	if err != nil {
		return nil, err
	}
	if image, err = table.BuildDatabase(ctx, doc.Tables, schemas); err != nil {
		return nil, err
	}
	if err := l.cfg.Blobs.Put(ctx, key, bytes.NewReader(image)); err != nil {
		l.cfg.Log.WarnContext(ctx, "storing the database of a document's tables", "key", key, "error", err)
	}
	// The text may have been deleted during the build, and then no later cleanup would find the blob.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if isStored, err := l.findText(ctx, &e); isStored || err != nil {
		return image, err
	}
	return image, l.cfg.Blobs.Delete(ctx, key)
}
