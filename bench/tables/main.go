// Command tables is Roost's side of compare.py.
//
//	tables OUTPUT_DIR FILE...   writes the text of each FILE to OUTPUT_DIR/FILE.txt, with a form feed after each page
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"roost/internal/knowledge/extract"
)

func main() {
	extract.ServeIfChild()
	if len(os.Args) < 3 {
		log.Fatal("usage: tables OUTPUT_DIR FILE...")
	}
	if err := extractFiles(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func extractFiles(outputDir string, paths []string) error {
	extractor := extract.New(extract.Config{})
	defer extractor.Close()
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		doc, err := extractor.Extract(context.Background(), path, data)
		if err != nil {
			return fmt.Errorf("extract %s: %w", path, err)
		}
		var text []byte
		for _, page := range doc.Pages {
			text = append(append(text, page.Text...), "\n\f"...)
		}
		if err := os.WriteFile(filepath.Join(outputDir, filepath.Base(path)+".txt"), text, 0o600); err != nil {
			return err
		}
	}
	return nil
}
