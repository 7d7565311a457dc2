"""Compares Roost's encoder with sentence-transformers and onnxruntime: token ids, vectors, ranking and speed.

usage: compare.py MODEL_DIR DATA_DIR [parity|speed|avx2]

DATA_DIR holds xquad/xquad.{en,de,zh,ar}.json and chunking_eval/corpora/*.md. Every side runs on one thread, is given
text and returns unit vectors, and is timed by its process's CPU time.
"""

import ctypes
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
HERE = pathlib.Path(__file__).parent
WINDOW = 254
ROUNDS = 9
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.no_padding()
tokenizer.no_truncation()


def token_ids(text):
    return tokenizer.encode(text, add_special_tokens=False).ids


class Roost:
    def __init__(self, program, model_dir, precision, godebug=""):
        self.process = subprocess.Popen([program, precision, model_dir], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True, env={**os.environ, "GODEBUG": godebug, "GOMAXPROCS": "1"})
        self.name = f"Roost {precision}, {self.ask([])['kernels']}"

    def ask(self, texts):
        print(json.dumps(texts), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def embed(self, texts, batch=None):
        reply = self.ask(texts)
        return np.array(reply["vectors"]), reply["seconds"]


class Peer:
    def embed(self, texts, batch=8):
        start = time.process_time()
        return self.encode(texts, batch), time.process_time() - start


class Reference(Peer):
    name = "sentence-transformers"

    def __init__(self):
        from sentence_transformers import SentenceTransformer

        self.model = SentenceTransformer(MODEL, device="cpu")

    def encode(self, texts, batch):
        return self.model.encode(texts, batch_size=batch)


class Onnx(Peer):
    def __init__(self, precision, file):
        import onnxruntime  # only now, so that hold_to_avx2 can come first

        self.name = f"onnxruntime {precision}"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), options)

    def encode(self, texts, batch):
        rows = [tokenizer.encode(text).ids for text in texts]
        order = sorted(range(len(rows)), key=lambda i: len(rows[i]))  # the least padding
        vectors = np.zeros((len(rows), 384))
        for start in range(0, len(order), batch):
            group = order[start:start + batch]
            ids = np.array([rows[i] + [0] * (len(rows[group[-1]]) - len(rows[i])) for i in group])
            mask = (ids != 0).astype(np.int64)
            states = self.session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
            vectors[group] = (mask[:, None].astype(np.float32) @ states)[:, 0]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def xquad(data, language):
    """Returns the paragraphs, the questions, and the index of each question's paragraph."""
    articles = json.loads((data / f"xquad/xquad.{language}.json").read_text())["data"]
    paragraphs = [p for article in articles for p in article["paragraphs"]]
    questions = [(q["question"], i) for i, p in enumerate(paragraphs) for q in p["qas"]]
    return [p["context"] for p in paragraphs], [q for q, _ in questions], [i for _, i in questions]


def passages(data, each):
    """Returns 900-character passages from across every corpus, leaving out any that the peers would cut short."""
    texts = [path.read_text() for path in sorted(data.glob("chunking_eval/corpora/*.md"))]
    cut = [text[len(text) * i // each:][:900] for text in texts for i in range(each)]
    return [text for text in cut if len(token_ids(text)) <= WINDOW]


def ndcg(paragraphs, questions, answers):
    scores = questions @ paragraphs.T
    ranks = (scores > scores[np.arange(len(answers)), answers][:, None]).sum(axis=1)
    return 100 * np.where(ranks < 10, 1 / np.log2(ranks + 2), 0).mean()


def parity(data, reference, exact, rounded, onnx_int8):
    texts = passages(data, 20)
    for language in ("en", "de", "zh", "ar"):
        paragraphs, questions, _ = xquad(data, language)
        texts += paragraphs[::6] + questions[::20]
    wrong = sum(ids != token_ids(text) for text, ids in zip(texts, rounded.ask(texts)["ids"]))
    print(f"Texts whose token ids differ: {wrong} of {len(texts)}")
    texts = [text for text in texts if len(token_ids(text)) <= WINDOW]
    want = reference.embed(texts)[0]
    print(f"Cosine to sentence-transformers on the {len(texts)} that fit its window, lowest and mean:")
    for side in (exact, rounded, onnx_int8):
        cosines = (side.embed(texts, 1)[0] * want).sum(axis=1)
        print(f"  {side.name:28} {cosines.min():.6f} {cosines.mean():.6f}")
    paragraphs, questions, answers = xquad(data, "en")
    print("nDCG@10 on XQuAD in English:")
    for side in (exact, rounded):
        print(f"  {side.name:28} {ndcg(side.embed(paragraphs)[0], side.embed(questions)[0], answers):.2f}")


def speed(title, texts, sides, batches):
    """Times the sides in turn, so that a busy moment hurts all alike. A peer is credited with its best batch size."""
    tokens = sum(len(token_ids(text)) + 2 for text in texts)
    seconds = {(side, batch): [] for side in sides for batch in (batches if isinstance(side, Peer) else [1])}
    for _ in range(ROUNDS):
        for (side, batch), times in seconds.items():
            times.append(side.embed(texts, batch)[1])
    best = {side: min(statistics.median(times) for (s, _), times in seconds.items() if s is side) for side in sides}
    print(f"{len(texts)} {title} of {tokens / len(texts):.0f} tokens: tokens a second, ms a text, relative time")
    for side, taken in best.items():
        print(f"  {side.name:28} {tokens / taken:7,.0f} {1000 * taken / len(texts):6.2f} {taken / best[sides[0]]:5.2f}")


def hold_to_avx2(folder):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", f"{folder}/avx2.so", HERE / "hold/avx2.c"], check=True)
    if ctypes.CDLL(f"{folder}/avx2.so").hold() != 0:
        sys.exit("onnxruntime cannot be held to AVX2 here: that needs Linux and the cpuid_fault flag in /proc/cpuinfo.")


def main(model_dir, data_dir, only=None):
    data = pathlib.Path(data_dir)
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/encoder"
        subprocess.run(["go", "build", "-o", program, "."], cwd=HERE, check=True)
        rounded, exact = Roost(program, model_dir, "int8"), Roost(program, model_dir, "fp32")
        held = Roost(program, model_dir, "int8", "cpu.avx512f=off")
        if only == "avx2":
            hold_to_avx2(folder)
    onnx_int8, onnx_fp32 = Onnx("int8", "model_quantized.onnx"), Onnx("fp32", "model.onnx")
    if only == "avx2":
        return speed("passages", passages(data, 3), [held, onnx_int8, onnx_fp32], [1, 8])
    reference = Reference()
    if only != "speed":
        parity(data, reference, exact, rounded, onnx_int8)
    if only != "parity":
        sides = [rounded, exact, onnx_int8, onnx_fp32, reference]
        speed("passages", passages(data, 3), sides, [1, 8])
        speed("questions", xquad(data, "en")[1][::80], sides, [1])


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
