import { useState, type DragEvent } from "react";
import { showToast } from "./toast";

/** Returns whether files are being dragged over the drop target, and the event handlers to spread on it. */
export function useFileDrop(onFiles: (files: File[]) => void) {
  const [isDragOver, setDragOver] = useState(false);
  const hasFiles = (event: DragEvent) => event.dataTransfer.types.includes("Files");
  const handlers = {
    onDragOver(event: DragEvent) {
      if (!hasFiles(event)) return;
      event.preventDefault();
      setDragOver(true);
    },
    onDragLeave: (event: DragEvent) =>
      setDragOver(isDragOver && event.currentTarget.contains(event.relatedTarget as Node | null)),
    onDrop(event: DragEvent) {
      setDragOver(false);
      if (!hasFiles(event)) return;
      event.preventDefault();
      const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
      const files = items.flatMap((item) => (item.webkitGetAsEntry()?.isDirectory ? [] : (item.getAsFile() ?? [])));
      if (files.length < items.length) showToast("A folder cannot be added. Open it and drop its files.");
      onFiles(files);
    },
  };
  return [isDragOver, handlers] as const;
}
