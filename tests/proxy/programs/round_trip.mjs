// round_trip.mjs LIBRARY FILE_URL DIGEST_URL: downloads a file, posts it, and prints the answer.
import http2 from "node:http2";
import { buffer } from "node:stream/consumers";

const [library, fileUrl, digestUrl] = process.argv.slice(2);

async function withFetch() {
  const body = await (await fetch(fileUrl)).arrayBuffer();
  return (await fetch(digestUrl, { method: "POST", body })).text();
}

// Like the libraries that wrap this module, it ends even a GET with an empty DATA frame.
async function sendOverHttp2(method, text, body) {
  const url = new URL(text);
  const session = http2.connect(url.origin);
  const head = { ":method": method, ":path": url.pathname };
  const answer = await buffer(session.request(head, { endStream: false }).end(body));
  session.close();
  return answer;
}

async function withHttp2() {
  return String(await sendOverHttp2("POST", digestUrl, await sendOverHttp2("GET", fileUrl)));
}

console.log(await { fetch: withFetch, http2: withHttp2 }[library]());
