import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { useEffect, useLayoutEffect, useRef, useSyncExternalStore, type KeyboardEvent } from "react";
import { IconButton } from "../ui/controls";
import { ErrorNote } from "../ui/states";
import type { Conversation, Message } from "./conversation";
import { FileLabel } from "./question";

type Props = { conversation: Conversation; name: string; isRunning: boolean; onSend: (message: Message) => void };

/** On touch devices, Enter inserts a newline, and the field is not autofocused, which would open the keyboard. */
const hasKeyboard = () => !matchMedia("(pointer: coarse)").matches;

export function Composer({ conversation, name, isRunning, onSend }: Props) {
  const { input, error } = useSyncExternalStore(conversation.subscribe, conversation.getState);
  const textareaRef = useRef<HTMLTextAreaElement>(null);
  const fileInputRef = useRef<HTMLInputElement>(null);
  const canSend = input.text.trim() !== "";

  useEffect(() => {
    const focusedControl = document.activeElement?.closest("main *, input, [role=dialog]");
    if (hasKeyboard() && !focusedControl) textareaRef.current!.focus();
  }, [conversation]);

  // Retry and Approve unmount when pressed, which moves focus to the body.
  useEffect(() => {
    if (isRunning && hasKeyboard() && document.activeElement === document.body) textareaRef.current!.focus();
  }, [isRunning]);

  useLayoutEffect(() => {
    const { style } = textareaRef.current!;
    style.height = "";
    if (input.text) style.height = `${textareaRef.current!.scrollHeight}px`;
  }, [input.text]);

  function sendMessage() {
    if (!canSend) return;
    onSend(input);
    conversation.updateInput({ text: "", files: [] });
    textareaRef.current!.focus();
  }

  function stopTurn() {
    void conversation.interruptTurn();
    if (hasKeyboard()) textareaRef.current!.focus();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || !hasKeyboard()) return;
    event.preventDefault();
    sendMessage();
  }

  return (
    <>
      <ErrorNote error={error} />
      <div className="chat-composer">
        {input.files.length > 0 && (
          <div className="row wrap">
            {input.files.map((file, i) => (
              <span key={i} className="chat-chip">
                <FileLabel file={file} />
                <IconButton
                  label={`Remove ${file.name}`}
                  icon={X}
                  onClick={() => conversation.updateInput({ files: input.files.toSpliced(i, 1) })}
                />
              </span>
            ))}
          </div>
        )}
        <div className="row">
          <IconButton label="Attach files" icon={Paperclip} onClick={() => fileInputRef.current!.click()} />
          <input
            ref={fileInputRef}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              conversation.attachFiles([...(target.files ?? [])]);
              target.value = "";
              textareaRef.current!.focus();
            }}
          />
          <textarea
            ref={textareaRef}
            rows={1}
            dir="auto"
            aria-label="Message"
            placeholder={
              input.files.length > 0 ? "Say what to do with it" : isRunning ? "Add a follow-up" : `Message ${name}`
            }
            value={input.text}
            onChange={(event) => conversation.updateInput({ text: event.target.value })}
            onKeyDown={onKeyDown}
            onPaste={(event) => {
              // Office applications put an image of the copied text on the clipboard too.
              if (event.clipboardData.files.length === 0 || event.clipboardData.types.includes("text/rtf")) return;
              event.preventDefault();
              conversation.attachFiles([...event.clipboardData.files]);
            }}
          />
          {isRunning && <IconButton className="chat-stop" label="Stop" icon={Square} onClick={stopTurn} />}
          {(canSend || !isRunning) && (
            <IconButton tone="primary" label="Send" icon={ArrowUp} disabled={!canSend} onClick={sendMessage} />
          )}
        </div>
      </div>
    </>
  );
}
