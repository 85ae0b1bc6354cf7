/** Saves an answer as a file. A link cannot carry the token, so it passes through the page. */
import { bytes } from "../text/format";
import { Failure, open } from "./client";

const SIZE_MAX = 1e9;
const KEPT_FOR = 60_000;

export async function download(
  target: string,
  name: string,
  signal: AbortSignal,
  onProgress: (size: number) => void,
): Promise<Headers> {
  const response = await open("GET", target, { signal });
  let size = 0;
  const meter = new TransformStream<Uint8Array, Uint8Array>({
    transform(piece, output) {
      size += piece.length;
      if (size > SIZE_MAX) throw new RangeError();
      onProgress(size);
      output.enqueue(piece);
    },
  });
  // The browser keeps a blob outside the page's heap, and on disk if it is large.
  const blob = await new Response(response.body?.pipeThrough(meter)).blob().catch(() => {
    throw new Failure(
      size > SIZE_MAX
        ? `it is larger than ${bytes(SIZE_MAX)}; ask for less, or use the command line`
        : "the download broke off, so nothing was saved",
    );
  });

  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
  anchor.download = name.replace(/[^\w.-]/g, "_");
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), KEPT_FOR);
  return response.headers;
}
