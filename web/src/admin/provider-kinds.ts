import type { Schemas } from "../api/client";

export type Provider = Schemas["ProviderInfo"];
export type ProviderKind = Provider["kind"];

export const providerKinds: Record<ProviderKind, { label: string; hint: string; apiKeysUrl?: string }> = {
  openai: { label: "OpenAI", hint: "GPT models", apiKeysUrl: "platform.openai.com/api-keys" },
  anthropic: { label: "Anthropic", hint: "Claude models", apiKeysUrl: "console.anthropic.com" },
  google: { label: "Google", hint: "Gemini models", apiKeysUrl: "aistudio.google.com/apikey" },
  ollama: { label: "Ollama", hint: "Local models" },
  compatible: { label: "OpenAI-compatible", hint: "vLLM, llama.cpp, LM Studio, OpenRouter…" },
};
