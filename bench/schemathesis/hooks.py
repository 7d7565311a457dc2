"""Signs Schemathesis in, and swaps most of its generated names for things that exist, so that it gets past 404."""

import atexit
import contextlib
import io
import json
import os
import random
import secrets
import threading
import time
import zipfile
from functools import cache, cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
import schemathesis

PASSWORD = os.environ["ROOST_ADMIN_PASSWORD"]
ADMIN_ID = 1
REAL_SHARE = 0.8  # of the values that could name something real


class Model(BaseHTTPRequestHandler):
    """A Chat Completions server that always says the same."""

    def do_GET(self):
        self.reply("application/json", json.dumps({"data": [{"id": "scripted"}]}))

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        chunk = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "Noted."}, "finish_reason": "stop"}]}
        self.reply("text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")

    def reply(self, content_type, text):
        with contextlib.suppress(ConnectionError):  # the turn was interrupted
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def call(request, body=None, token=None, **options):
    method, path = request.split()
    headers = {"Authorization": f"Bearer {token or admin()}"}
    reply = requests.request(method, "http://127.0.0.1:8787" + path, json=body, headers=headers, timeout=60, **options)
    assert reply.ok, f"{request}: {reply.status_code} {reply.text}"
    return reply.json() if reply.content else None


def sign_in(email):
    return call("POST /api/v1/login", {"username": email, "password": PASSWORD}, token="none")["token"]


@cache
def admin():
    return sign_in(os.environ["ROOST_ADMIN_EMAIL"])


def unique():
    return "n" + secrets.token_hex(6)


class World:
    """What one operation works on. Each thing is made when it is first needed."""

    def call(self, request, body=None, **options):
        return call(request.replace(" ", f" /v1/ws/{self.ws}"), body, **options)

    @cached_property
    def workspace(self):
        return call("POST /v1/workspaces", {"slug": unique()})["workspace"]

    @cached_property
    def ws(self):
        base = "/v1/ws/" + self.workspace["slug"]
        for name, text in {"AGENTS.md": "Be brief.", "knowledge/note.txt": "Parking needs a permit.", "site/index.html": "Hello",
                           "agent.json": '{"description": "A desk.", "trainable": true, "mcpServers": {"crm": {"url": "http://127.0.0.1:1"}}}'}.items():
            call(f"PUT {base}/files/desk/{name}", data=text)
        app = {"path": "desk/site", "slug": "desk", "command": "true", "apiScopes": []}
        call(f"POST {base}/agents", {"path": "desk", "slug": "desk", "apps": [app]})
        return self.workspace["slug"]

    @cached_property
    def user(self):
        return call("POST /v1/users", {"email": unique() + "@example.com", "password": PASSWORD})["user"]

    @cached_property
    def member(self):
        self.call("POST /members", {"email": self.user["email"], "role": "owner"})
        return self.user["id"]

    @cached_property
    def draft(self):
        parts = [("config", (None, '{"name": "Trial", "use_vector": true}')), ("files[]", ("note.txt", "Parking needs a permit."))]
        draft = call("POST /api/v1/agents/user/", files=parts)["chatbot_id"]
        while call(f"GET /api/v1/agents/user/{draft}/status")["phase"] in ("creating", "warming"):
            time.sleep(0.01)
        return draft

    @cached_property
    def bot(self):
        return call("PUT /api/v1/user_agents", {"name": unique()})["chatbot_id"]

    @cached_property
    def session(self):
        return self.call("POST /agent/sessions/wait", {"prompt": "Where do I park?", "cwd": "desk"})["sessionId"]

    @cached_property
    def memory(self):
        return self.call("POST /agents/desk/memory", {"content": "The office is in Lyon."})["id"]

    @cached_property
    def revision(self):
        return self.call("GET /agents/desk/revisions")["items"][0]["number"]

    @cached_property
    def job(self):
        return self.call("POST /agents/desk/train", {"files": [{"filename": "a.txt", "content": "Bikes park free."}]})["job"]["id"]

    @cached_property
    def key(self):
        return self.call("POST /keys", {"name": "key", "scopes": ["agents"]})["id"]

    @cached_property
    def invitation(self):
        return self.call("POST /invitations", {"role": "viewer"})

    @cached_property
    def listing(self):
        return self.call("POST /listings", {"agentSlug": "desk"})["listing"]["_id"]

    @cached_property
    def subscription(self):
        other = World()
        self.call("POST /marketplace/subscriptions", {"listingId": other.listing, "path": "installed"})
        return self.call("GET /marketplace/subscriptions")["subscriptions"][0]["id"]

    @cached_property
    def replica(self):
        return self.subscription and self.call("GET /replicas")["items"][0]["id"]

    @cached_property
    def share(self):
        return self.call("POST /shares", {"path": "desk", "toEmail": self.user["email"]})["share"]["id"]

    @cached_property
    def offer(self):
        """A share that the administrator has been offered."""
        other = World()
        offered = {"path": "desk", "toEmail": os.environ["ROOST_ADMIN_EMAIL"]}
        return other.member and other.call("POST /shares", offered, token=sign_in(other.user["email"]))["share"]["id"]

    @cached_property
    def anchor(self):
        self.ws and self.call("DELETE /agents/desk")
        return self.call("GET /anchors")["items"][0]["id"]

    @cached_property
    def provider(self):
        name = unique()
        call("POST /v1/admin/providers", {"name": name, "kind": "compatible", "baseUrl": "http://127.0.0.1:8788"})
        return name


# The real value of a parameter or field, by its name. One with a segment before it wins where the path has that segment.
REAL = {
    "ws": lambda w: w.ws,
    "slug": lambda w: "desk",
    "query": lambda w: "Where do I park?",
    "password": lambda w: PASSWORD,
    "agent": lambda w: "desk",
    "agentSlug": lambda w: "desk",
    "cwd": lambda w: "desk",
    "from": lambda w: "desk",
    "path": lambda w: "desk",
    "files/path": lambda w: "desk/AGENTS.md",
    "revisions/path": lambda w: "AGENTS.md",
    "marketplace/path": lambda w: "AGENTS.md",
    "name": lambda w: "note.txt",
    "providers/name": lambda w: w.provider,
    "chatbot_id": lambda w: w.draft,
    "user_agents/chatbot_id": lambda w: w.bot,
    "draftId": lambda w: "",
    "sessionId": lambda w: w.session,
    "memoryId": lambda w: w.memory,
    "revision": lambda w: w.revision,
    "job": lambda w: w.job,
    "anchorId": lambda w: w.anchor,
    "listingId": lambda w: w.listing,
    "subscriptionId": lambda w: w.subscription,
    "userId": lambda w: w.member,
    "toEmail": lambda w: w.user["email"],
    "toWorkspaceId": lambda w: w.workspace["id"],
    "model": lambda w: w.ws + "/desk",
    "month": lambda w: time.strftime("%Y-%m"),
    "members/email": lambda w: w.user["email"],
    "login/username": lambda w: w.user["email"],
    "currentPassword": lambda w: PASSWORD,
    "handover/to": lambda w: os.environ["ROOST_ADMIN_EMAIL"],
    "invitations/token": lambda w: w.invitation["url"].partition("#")[2],
    "invitations/id": lambda w: w.invitation["invitation"]["id"],
    "users/id": lambda w: w.user["id"],
    "keys/id": lambda w: w.key,
    "replicas/id": lambda w: w.replica,
    "shares/id": lambda w: w.share,
    "share-requests/id": lambda w: w.offer,
    "workspaces/slug": lambda w: unique(),
    "mcp-servers/name": lambda w: "crm",
    "users/email": lambda w: unique() + "@example.com",
}

chance = random.Random(0)
worlds = {}  # by operation
succeeded = {}  # whether each operation has ever been answered with less than 400


def make_real(world, path, values):
    if not isinstance(values, dict):
        return
    for name in values:
        keys = [f"{segment}/{name}" for segment in path.split("/")] + [name]
        real = next((REAL[key] for key in keys if key in REAL), None)
        is_admin = path.startswith("/v1/users/") and str(values[name]).lstrip("+0") == str(ADMIN_ID)
        if real and (is_admin or name == "ws" or chance.random() < REAL_SHARE):
            values[name] = real(world)


@schemathesis.hook
def before_load_schema(_context, document):
    """Spells out the one class of characters that Python's regular expressions lack."""
    document.update(json.loads(json.dumps(document).replace(r"\\p{Cc}", r"\\x00-\\x1f\\x7f-\\x9f")))


@schemathesis.serializer("application/zip")
def zip_of(_context, value):
    """Returns the generated bytes as they are, or else a zip in which they are a file's name."""
    data = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    if chance.random() > REAL_SHARE:
        return data
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo(data.decode(errors="replace")), data)
    return packed.getvalue()


@schemathesis.hook
def before_call(_context, case, **_):
    world = worlds.setdefault(case.operation.label, World())
    make_real(world, case.path, case.path_parameters)
    make_real(world, case.path, case.query)
    make_real(world, case.path, case.body)
    if case.path.endswith("/mcp") and isinstance(case.body, dict) and chance.random() < REAL_SHARE:
        case.body = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "ask_agent", "arguments": case.body}}
        case.body.update(chance.choice([{"id": 1}, {"method": "notifications/initialized"}]))
        case.headers["Accept"] = "application/json, text/event-stream"
    # These would end the administrator's sign-in, or lock the account.
    expendable = case.path in ("/api/v1/logout", "/v1/me/password")
    case.headers["Authorization"] = "Bearer " + (sign_in(World().user["email"]) if expendable else admin())


@schemathesis.hook
def after_call(_context, case, response):
    label, ok = case.operation.label, response.status_code < 400
    succeeded[label] = succeeded.get(label) or ok
    if ok and label == "PUT /v1/admin/caps":  # it could refuse every later turn
        call("DELETE /v1/admin/caps", params={key: case.body[key] for key in ("kind", "name")})
    if ok and (case.method == "DELETE" or label == "PUT /api/v1/agents/user/{chatbot_id}"):
        del worlds[label]  # it has used up what it was given


@atexit.register
def report_reach():
    refused = sorted(label for label, ok in succeeded.items() if not ok)
    print(f"{len(succeeded) - len(refused)} of {len(succeeded)} operations succeeded at least once. Always refused:", *refused, sep="\n  ")


threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", 8788), Model).serve_forever, daemon=True).start()
