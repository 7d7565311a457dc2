import { Upload } from "lucide-react";
import { useCallback, useEffect, useEffectEvent, useState, useSyncExternalStore, type ReactNode } from "react";
import { useFileDrop } from "../ui/drop";
import { Button } from "../ui/controls";
import { Avatar } from "../ui/layout";
import { QueryResult, getErrorMessage, Note } from "../ui/states";
import "./chat.css";
import { Composer } from "./composer";
import { openConversation, type Conversation } from "./conversation";
import { Markdown } from "./markdown";
import { Messages } from "./messages";
import { Question } from "./question";
import { Scroller } from "./scroller";

export type ChatProps = {
  ws: string;
  /** The recipient: a registered agent (including "root"), or a draft in the personal workspace. */
  agent: { slug: string } | { draftId: string };
  name: string;
  icon?: string;
  /** The agent's suggested first message, shown in an empty chat. */
  firstMessage?: string;
  /** Undefined until the first message creates the session. */
  sessionId?: string;
  /** If true, the first message goes to the agent's default session instead of a new one. */
  useDefault?: boolean;
  onStarted?: (sessionId: string) => void;
  /** If set, sending is disabled and this node replaces the composer. */
  disabledNotice?: ReactNode;
};

/** Shows a conversation and its composer. It fills its parent flex column. */
export function Chat(props: ChatProps) {
  const { name, icon, firstMessage, disabledNotice } = props;
  const conversation = useConversation(props);
  const { transcript } = conversation;
  const { exchanges, earlierCursor, offline, error } = useSyncExternalStore(transcript.subscribe, transcript.getState);
  const outbox = useSyncExternalStore(conversation.subscribe, () => conversation.getState().outbox);
  const [isDragOver, dropHandlers] = useFileDrop((files) => !disabledNotice && conversation.attachFiles(files));
  const resendText = useCallback((text: string) => conversation.sendMessage({ text, files: [] }), [conversation]);

  const pendingMessages = outbox.filter((message) => (message.inputSeq ?? Infinity) > (exchanges?.at(-1)?.seq ?? 0));
  const isRunning = !!exchanges?.some((exchange) => !exchange.endEvent);
  return (
    <section className="chat" aria-label={`Chat with ${name}`} {...dropHandlers}>
      <Scroller prependKey={exchanges?.[0]?.seq} scrollToEndKey={outbox.at(-1)?.id ?? transcript}>
        <QueryResult query={{ data: exchanges, error, refetch: transcript.syncRows }}>
          {(exchanges) => (
            <>
              {exchanges.length === 0 && firstMessage && (
                <article className="chat-exchange">
                  <Markdown text={firstMessage} />
                </article>
              )}
              {exchanges.length === 0 && !firstMessage && pendingMessages.length === 0 && (
                <div className="empty chat-welcome">
                  <Avatar name={name} src={icon} size={3.4} />
                  <h2>{name}</h2>
                  {!disabledNotice && <p className="muted">Ask a question, or drop in a file to talk about.</p>}
                </div>
              )}
              <Messages
                conversation={conversation}
                exchanges={exchanges}
                hasEarlier={!!earlierCursor}
                onRetry={disabledNotice || pendingMessages.length > 0 ? undefined : resendText}
              />
              {pendingMessages.map((message) => (
                <article key={message.id} className="chat-exchange">
                  <Question text={message.text} files={message.files} progress={message.progress} />
                </article>
              ))}
            </>
          )}
        </QueryResult>
      </Scroller>
      <footer className="chat-column stack tight">
        {offline && !error && <Note tone="warning">The connection was lost. Reconnecting…</Note>}
        {!!error && exchanges && (
          <Note tone="error">
            {getErrorMessage(error)} <Button onClick={() => void transcript.syncRows()}>Try again</Button>
          </Note>
        )}
        {disabledNotice ? (
          <div className="chat-disabled">{disabledNotice}</div>
        ) : (
          <Composer
            conversation={conversation}
            name={name}
            isRunning={isRunning}
            onSend={(message) => conversation.sendMessage(message, props)}
          />
        )}
      </footer>
      {isDragOver && !disabledNotice && (
        <div className="chat-drop">
          <Upload /> Drop files to attach them
        </div>
      )}
    </section>
  );
}

/**
 * Returns the Conversation for sessionId. The instance is reused when the session that it created is passed back as
 * sessionId.
 */
function useConversation({ ws, sessionId, agent, onStarted }: ChatProps): Conversation {
  const [current, setCurrent] = useState(() => ({ sessionId, conversation: openConversation(ws, sessionId, agent) }));
  if (current.sessionId !== sessionId) setCurrent({ sessionId, conversation: openConversation(ws, sessionId, agent) });
  const { conversation } = current;
  const startedSessionId = useSyncExternalStore(conversation.subscribe, () => conversation.getState().sessionId);
  const notifyStarted = useEffectEvent((id: string) => id !== sessionId && onStarted?.(id));
  useEffect(() => void (startedSessionId && notifyStarted(startedSessionId)), [startedSessionId]);
  useEffect(() => conversation.transcript.startSync(), [conversation]);
  return conversation;
}
