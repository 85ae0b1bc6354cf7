/** Downloading the certificate that sandboxes must trust for inspected rules. */
import { DialogButton } from "../../components/dialog-button";
import { DownloadDialog } from "../../components/download-dialog";

const choose = () => ({ target: "ca", name: "sallyport-ca.crt" });

export function AuthorityButton() {
  return (
    <DialogButton label="Authority's certificate" icon="download">
      {(close) => (
        <DownloadDialog title="The authority's certificate" choose={choose} onClose={close}>
          <p>
            Sandboxes must trust it, or their clients reject every host that is inspected. It is a
            PEM file with no key, the same as <code>sallyport ca</code> prints.
          </p>
          <p>Install it in sandboxes alone: the gateway can pose as any host to what trusts it.</p>
        </DownloadDialog>
      )}
    </DialogButton>
  );
}
