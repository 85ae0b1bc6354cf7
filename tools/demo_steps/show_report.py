"""Prints the API's report on a sandbox."""

from netns_lab.api_client import Api
from netns_lab.gateway import Json

_DNS_PORT = 53  # the name is then the one that was looked up


def _destination(entry: Json) -> str:
    host = entry.get("name") or entry.get("address")
    return f"{host}:{entry['port']}" if entry["port"] not in (None, _DNS_PORT) else str(host)


def show(api: Api, sandbox: str) -> None:
    path = f"/v1/sandboxes/{sandbox}/report"
    report = api.get(path)
    up, down = (report["budgets"][f"total_{way}"]["used"] for way in ("upload", "download"))
    state = "contained" if report["contained"] else "not contained"
    print(f"\nReport, from GET {path}")
    print(f"  {report['status']} and {state}, after {up:,} bytes up and {down:,} down")
    for each in report["destinations"]:
        if each["app_proto"] != "dns":
            crossed = f"{each['app_proto']}, {each['bytes_toclient']:,} bytes down"
            print(f"  reached  {_destination(each):<49}{crossed}")
    for each in report["models"]:
        tokens = f"{each['input_tokens']:,} tokens in, {each['output_tokens']:,} out"
        print(f"  called   {each['model']:<49}{tokens}, {each['spend']:g} spent")
    for each in report["denials"]:
        if each["severity"] != "low":
            print(f"  denied   {_destination(each):<49}{each['reason']} ({each['severity']})")
