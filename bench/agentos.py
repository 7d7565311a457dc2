"""Agno's AgentOS with two agents, for BenchmarkPeers: python agentos.py PORT MODEL_URL, in its data directory."""

import sys

import uvicorn
from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.knowledge.embedder.sentence_transformer import SentenceTransformerEmbedder
from agno.knowledge.knowledge import Knowledge
from agno.models.openai.like import OpenAILike
from agno.os import AgentOS
from agno.vectordb.lancedb import LanceDb

port, model_url = sys.argv[1:]
db = SqliteDb(db_file="agno.db")
vectors = LanceDb(uri="lancedb", table_name="documents", embedder=SentenceTransformerEmbedder())
knowledge = Knowledge(name="documents", vector_db=vectors, contents_db=db, max_results=8)


def agent(name: str, **options: object) -> Agent:
    model = OpenAILike(id="scripted", base_url=model_url, api_key="none")
    return Agent(id=name, model=model, db=db, add_history_to_context=True, num_history_runs=5, telemetry=False, **options)


agents = [agent("plain"), agent("reader", knowledge=knowledge, add_knowledge_to_context=True, search_knowledge=False)]
uvicorn.run(AgentOS(agents=agents, telemetry=False).get_app(), host="127.0.0.1", port=int(port), log_level="warning")
