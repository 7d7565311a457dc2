"""The pipeline that Roost's search is compared with: PyMuPDF, sentence-transformers and FAISS.

It uses Open WebUI's default chunking: 1,000 characters with an overlap of 100. Once its model is loaded it prints
"ready"; then it answers each line of JSON on standard input, {"files": [paths], "questions": [texts], "limit": n}, with
one on standard output.
"""

import json
import sys
import time
from pathlib import Path

import faiss
import pymupdf
from langchain_text_splitters import RecursiveCharacterTextSplitter
from sentence_transformers import SentenceTransformer

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
splitter = RecursiveCharacterTextSplitter(chunk_size=1000, chunk_overlap=100)


def pages(path: Path) -> list[str]:
    if path.suffix == ".pdf":
        return [page.get_text() for page in pymupdf.open(path)]
    return [path.read_text(encoding="utf-8")]


def run(files: list[str], questions: list[str], limit: int) -> dict:
    start = time.perf_counter()
    chunks = [
        {"filename": path.name, "page_number": number, "text": text}
        for path in map(Path, files)
        for number, page in enumerate(pages(path), 1)
        for text in splitter.split_text(page)
    ]
    texts = [chunk["text"] for chunk in chunks]
    vectors = model.encode(texts, normalize_embeddings=True)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    seconds = time.perf_counter() - start

    lengths = [len(ids) for ids in model.tokenizer(texts, verbose=False)["input_ids"]]
    hits = index.search(model.encode(questions, normalize_embeddings=True), limit)[1] if questions else []
    return {
        "seconds": seconds,
        "tokens": sum(min(n, model.max_seq_length) for n in lengths),
        "cut": sum(max(n - model.max_seq_length, 0) for n in lengths),
        "results": [[chunks[i] for i in row if i >= 0] for row in hits],
    }


model.encode(["warm up"])
print('"ready"', flush=True)
for line in sys.stdin:
    print(json.dumps(run(**json.loads(line))), flush=True)
