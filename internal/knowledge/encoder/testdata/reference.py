"""Writes reference.json: what sentence-transformers makes of some texts. It needs bench/requirements.txt."""

import json
import pathlib

from sentence_transformers import SentenceTransformer

TEXTS = [
    "",
    "How long is the notice period?",
    "Refunds of $1,200.50 (or more) aren't issued until day 14; e-mail help@example.com!",
    "func main() {\n\tfmt.Println(`a^b | ~c`, x[i] <= 0x1F)\r\n}",
    "Größere Änderungen: İstanbul, STRAẞE, naïve cafe\u0301, ǅ, Ångström, ΟΔΟΣ",
    "Срок уведомления — два месяца… «Ёлка» и йогурт",
    "通知期为两个月。東京でパンを買う 한국어 \uf900 \U00020000\U0002b820x",
    "مُدَّة الإشعار شهران؟ שָׁלוֹם नमस्ते दुनिया สวัสดี",
    "nul\x00l soft\u00adhyphen zero\u200bwidth \ufeffmark\ufffd a\x0bb\x0cc\x85d no\u00a0break\u2028line\u3000wide \ue000 \u0378",
    "ﬁnal Ｗｉｄｅ ½ x² a≠b \u1fef € ™ 👩‍💻 ok👍 ❤️",
    "[CLS] a[SEP]b [sep] [MASK][UNK] [PAD [ ##ing",
    "x" * 100 + " " + "y" * 101 + " " + "é" * 100 + " pneumonoultramicroscopic",
    " ".join(f"In week {n} the keeper logged {n * 7} ships and a storm." for n in range(1, 21)),
]

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
cases = [
    json.dumps({
        "text": text,
        "ids": model.tokenizer(text, add_special_tokens=False)["input_ids"],
        "vector": [round(float(v), 5) for v in model.encode(text)],
    }, separators=(",", ":"))
    for text in TEXTS
]
pathlib.Path(__file__).with_name("reference.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")
