"""Support Desk's onboarding app: one form, saved as a file that Roost pins in the agent's prompt.

The app's key stays in this process. The browser sees only the form, which needs no JavaScript.
"""

import json
import os
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import parse_qsl, quote, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

PAGE = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
WORKSPACE_URL = f"{os.environ['ROOST_API_URL']}/v1/ws/{os.environ['ROOST_WORKSPACE']}"
POLICY = "/files/" + quote(f"{os.environ['ROOST_AGENT_PATH']}/.agents/local/support-policy.md")
MAX_POLICY_BYTES = 12_000  # Roost pins 16 KiB of answers in all
MAX_FORM_BYTES = 200_000


class Field(NamedTuple):
    name: str
    label: str
    hint: str
    required: bool = False


FIELDS = [
    Field("product", "What you sell", "Your company's name, the product and who uses it.", True),
    Field("refunds", "Refunds and cancellations", "The time limit, conditions and exceptions, or that you give none.", True),
    Field("escalation", "Escalation", "Which cases must be handed on, and to which team or role.", True),
    Field("hours", "Hours and reply times", "With the time zone. If this is empty, replies promise no time."),
    Field("voice", "Tone and sign-off", "Formal or casual, and how a reply ends."),
]


def roost(method, path, body=None, content_type="application/json"):
    headers = {"Authorization": f"Bearer {os.environ['ROOST_APP_API_KEY']}", "Content-Type": content_type}
    direct = build_opener(ProxyHandler({}))  # a proxy is for the internet, and must not see the key
    with direct.open(Request(WORKSPACE_URL + path, body, headers, method=method), timeout=30) as reply:
        return reply.read()


def to_markdown(answers):
    """Answers are block quotes, so that a heading inside one is never read back as a field."""
    text = "# Support policy\n"
    for field in FIELDS:
        if lines := answers.get(field.name, "").splitlines():
            text += f"\n## {field.label}\n\n" + "".join(f"> {line}\n" for line in lines)
    return text


def from_markdown(text):
    names = {f"## {field.label}": field.name for field in FIELDS}
    sections, lines = {}, []
    for line in text.splitlines():
        if line in names:
            lines = sections[names[line]] = []
        else:
            lines.append(line.removeprefix(">").removeprefix(" "))
    return {name: "\n".join(lines).strip() for name, lines in sections.items()}


def saved_answers():
    try:
        return from_markdown(roost("GET", POLICY).decode(errors="replace"))
    except HTTPError as error:
        if error.code == 404:
            return {}
        raise


def control(field, value):
    mark, required = ("", " required") if field.required else (" <span>(optional)</span>", "")
    return (f'<label for="{field.name}">{field.label}{mark}</label><p id="{field.name}-hint">{field.hint}</p>'
            f'<textarea id="{field.name}" name="{field.name}" aria-describedby="{field.name}-hint"{required}>'
            f"{escape(value)}</textarea>")


def submit(answers, role):
    """Returns a status and a message. The agent is unlocked only once its policy is stored."""
    if role not in ("editor", "owner"):  # every member can open an app, but its key acts as an editor
        return 403, "Only an editor of this workspace can change the policy."
    if missing := [field.label for field in FIELDS if field.required and not answers.get(field.name)]:
        return 400, f"Please fill in: {'; '.join(missing)}."
    policy = to_markdown(answers).encode()
    if len(policy) > MAX_POLICY_BYTES:
        return 400, "That is too long. Summarise it here, and put the whole policy in the agent's knowledge folder."
    try:
        roost("PUT", POLICY, policy, "text/markdown")
        roost("POST", "/app/onboarded", json.dumps({"onboarded": True}).encode())
    except OSError as error:
        return 502, f"Roost did not finish saving ({error}). Your answers are still below; please try again."
    return 200, "Saved. Support Desk is ready, and follows this policy from its next reply."


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if urlsplit(self.path).path != "/":
            return self.send_error(404)
        try:
            answers = saved_answers()
        except OSError as error:  # an empty form would invite overwriting the policy
            return self.send_error(502, "The saved policy could not be read", str(error))
        self.show(200, "", answers)

    def do_POST(self):
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_FORM_BYTES:
            return self.send_error(413, f"The form must state its length, of up to {MAX_FORM_BYTES} bytes")
        form = self.rfile.read(int(length)).decode(errors="replace")
        answers = {name: value.strip() for name, value in parse_qsl(form)}
        self.show(*submit(answers, self.headers.get("X-Roost-Role")), answers)

    def show(self, status, message, answers):
        role = "status" if status == 200 else "alert"
        page = PAGE.substitute(
            notice=f'<p role="{role}" tabindex="-1" autofocus>{escape(message)}</p>' if message else "",
            fields="\n".join(control(field, answers.get(field.name, "")) for field in FIELDS),
        ).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(page)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
