/** Downloading captured packets. */
import { ApiError, withQuery, type Query } from "../../api/client";
import { hasPackets } from "../../api/pcap-has-packet";
import { DialogButton } from "../../components/dialog-button";
import { textOf } from "../../components/dialog";
import { DownloadDialog } from "../../components/download-dialog";
import { useGateway } from "../../state/gateway-context";

async function inspect(file: Blob, headers: Headers): Promise<string> {
  const lost = headers.get("Sallyport-Losses");
  if (await hasPackets(file)) return lost ? `It is not complete: ${lost}.` : "";
  const cause = lost ? ` Some packets were not kept: ${lost}` : "";
  throw new ApiError(`no captured packet fits, so nothing was saved.${cause}`);
}

export function Capture({ of, name }: { of: Query; name: string }) {
  const { clockOffset } = useGateway();

  function choose(form: FormData) {
    const format = textOf(form, "format") ?? "pcapng";
    const minutes = Number(textOf(form, "minutes"));
    const since = minutes ? Math.floor((Date.now() + clockOffset) / 1000 - minutes * 60) : null;
    const leg = textOf(form, "leg");
    const query = { ...of, format, since, leg, filter: textOf(form, "filter") };
    const file = leg ? `${name}-${leg}-leg` : name;
    return { target: withQuery("captures", query), name: `${file}.${format}` };
  }
  return (
    <DialogButton label="Packets" icon="download">
      {(close) => (
        <DownloadDialog
          title={`Packets of ${name}`}
          choose={choose}
          inspect={inspect}
          onClose={close}
        >
          <label class="field">
            <span>Format</span>
            <select name="format">
              <option value="pcapng">pcapng, with each packet's verdict</option>
              <option value="pcap">pcap</option>
            </select>
          </label>
          <label class="field">
            <span>Time</span>
            <select name="minutes">
              <option value="">All that is kept</option>
              <option value="60">The last hour</option>
              <option value="5">The last 5 minutes</option>
            </select>
          </label>
          <label class="field">
            <span>Inspected connections</span>
            <select name="leg">
              <option value="">Client leg: between the sandbox and the proxy</option>
              <option value="server">Server leg: between the proxy and the server</option>
            </select>
          </label>
          <label class="field">
            <span>BPF filter (optional)</span>
            <input name="filter" placeholder="udp port 53" spellcheck={false} />
          </label>
        </DownloadDialog>
      )}
    </DialogButton>
  );
}
