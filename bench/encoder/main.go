//go:build unix

// Command encoder is Roost's side of compare.py, and downloads the model for tests.
//
//	encoder fetch CACHE_DIR       prints the model's directory
//	encoder int8|fp32 MODEL_DIR   reads JSON arrays of texts from stdin, and prints one result line for each
package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"syscall"
	"time"

	"roost/internal/knowledge/encoder"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: encoder fetch CACHE_DIR | encoder int8|fp32 MODEL_DIR")
	}
	if err := runEncoder(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

type result struct {
	Kernels string      `json:"kernels"`
	Seconds float64     `json:"seconds"`
	Vectors [][]float32 `json:"vectors"`
	IDs     [][]int32   `json:"ids"`
}

func runEncoder(ctx context.Context, mode, dir string) error {
	if mode == "fetch" {
		dir, err := encoder.Fetch(ctx, encoder.Source{CacheDir: dir, Endpoint: os.Getenv("HF_ENDPOINT")})
		fmt.Println(dir)
		return err
	}
	model, err := encoder.Load(dir, encoder.Options{Float32: mode == "fp32"})
	if err != nil {
		return err
	}
	defer model.Close()
	output := jsontext.NewEncoder(os.Stdout)
	for input := jsontext.NewDecoder(os.Stdin); ; {
		var texts []string
		if err := json.UnmarshalDecode(input, &texts); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		start := readCPUTime()
		vectors, _, err := model.Embed(ctx, texts)
		if err != nil {
			return err
		}
		r := result{Kernels: model.KernelName(), Seconds: (readCPUTime() - start).Seconds(), Vectors: vectors}
		for _, text := range texts {
			r.IDs = append(r.IDs, model.Tokenize(text))
		}
		if err := json.MarshalEncode(output, r); err != nil {
			return err
		}
	}
}

// readCPUTime covers the whole process, and so includes the garbage collector.
func readCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
