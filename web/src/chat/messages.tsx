import { useMutation } from "@tanstack/react-query";
import { Clock, RotateCcw } from "lucide-react";
import { memo } from "react";
import { Button, CopyButton, IconButton } from "../ui/controls";
import { ErrorNote, Note } from "../ui/states";
import type { Conversation } from "./conversation";
import { getAnswerText, type Exchange } from "./exchange";
import { Markdown } from "./markdown";
import { FileLinks, Question } from "./question";
import { Sources } from "./sources";
import { ApprovalPrompt, ToolCall } from "./tools";

type CommonProps = { conversation: Conversation; onRetry?: (text: string) => void };

export function Messages({
  conversation,
  exchanges,
  hasEarlier,
  onRetry,
}: CommonProps & { exchanges: Exchange[]; hasEarlier: boolean }) {
  const loadEarlierMutation = useMutation({ mutationFn: conversation.transcript.loadEarlier });
  const runningExchange = exchanges.find((exchange) => !exchange.endEvent);
  const lastExchange = exchanges.at(-1);
  return (
    <>
      {hasEarlier && (
        <Button
          tone="quiet"
          className="chat-load-earlier"
          busy={loadEarlierMutation.isPending}
          onClick={() => loadEarlierMutation.mutate()}
        >
          Show earlier messages
        </Button>
      )}
      <ErrorNote error={loadEarlierMutation.error} />
      {exchanges.map((exchange) => (
        <ExchangeView
          key={exchange.seq}
          conversation={conversation}
          exchange={exchange}
          isQueued={!exchange.endEvent && exchange !== runningExchange}
          isLast={exchange === lastExchange}
          onRetry={exchange === lastExchange ? onRetry : undefined}
        />
      ))}
      <p className="visually-hidden" role="status">
        {runningExchange
          ? "Answering"
          : lastExchange?.endEvent?.type === "ask"
            ? "Waiting for your approval"
            : lastExchange && "Finished"}
      </p>
    </>
  );
}

type Props = CommonProps & { exchange: Exchange; isQueued: boolean; isLast: boolean };

const ExchangeView = memo(function ExchangeView({ conversation, exchange, isQueued, isLast, onRetry }: Props) {
  const { question, parts, streamingText, sources, files, endEvent } = exchange;
  const path = conversation.transcript.path!;
  const awaitsApproval = endEvent?.type === "ask" && isLast;
  const answer = endEvent && getAnswerText(exchange);
  return (
    <article className="chat-exchange">
      {question && <Question text={question.text} files={question.attachments} path={path} />}
      {parts.map((part, i) =>
        typeof part === "string" ? (
          <Markdown key={i} text={part} />
        ) : (
          <ToolCall
            key={i}
            {...part}
            turnState={awaitsApproval ? "awaitingApproval" : endEvent ? "ended" : "running"}
          />
        ),
      )}
      {streamingText && <Markdown text={streamingText} streaming />}
      <FileLinks label="Generated files" files={files} path={path} />
      {isQueued && (
        <p className="chat-queued row muted small">
          <Clock /> Queued
        </p>
      )}
      {!endEvent && !isQueued && <span className="chat-typing-indicator" />}
      {awaitsApproval && (
        <ApprovalPrompt
          key={exchange.inputSeq}
          approvals={endEvent.approvals ?? []}
          approvableTools={endEvent.approvableTools ?? []}
          onAnswer={(decision) => conversation.answerApproval(exchange.inputSeq, decision)}
        />
      )}
      {endEvent?.unavailableServers?.map(({ name, error }) => (
        <Note key={name} tone="warning">
          The MCP server <strong>{name}</strong> was unavailable, so the agent could not use its tools.
          <div className="small">{error}</div>
        </Note>
      ))}
      {endEvent?.type === "failed" && <Note tone="error">{endEvent.error}</Note>}
      {endEvent?.type === "complete" && endEvent.finishReason === "length" && (
        <Note tone="warning">The model reached its length limit. Ask it to continue.</Note>
      )}
      {endEvent?.type === "complete" && endEvent.finishReason === "content_filter" && (
        <Note tone="warning">The provider’s content filter stopped this answer.</Note>
      )}
      {answer && sources.length > 0 && <Sources path={path} passages={sources} />}
      {question && endEvent && !awaitsApproval && (
        <div className="chat-actions row muted small">
          {answer && <CopyButton text={answer} label="Copy answer" />}
          {onRetry && <IconButton label="Retry" icon={RotateCcw} onClick={() => onRetry(question.text ?? "")} />}
          {endEvent.type === "interrupted" && <span>Stopped before completion</span>}
        </div>
      )}
    </article>
  );
});
