// A gRPC server that repeats x-api-key, and a client that prints what it gets as JSON.
//   grpc_echo.mjs serve PORT CERTIFICATE KEY
//   grpc_echo.mjs call URL
import { readFileSync } from "node:fs";
import http2 from "node:http2";
import { gzipSync } from "node:zlib";

const [role, where, certificate, key] = process.argv.slice(2);

function frame(flag, payload) {
  const prefix = Buffer.from([flag, 0, 0, 0, 0]);
  prefix.writeUInt32BE(payload.length, 1);
  return Buffer.concat([prefix, payload]);
}

// The server ends its stream only after the client has, and the client only after a whole message.
function serve(stream, request) {
  const secret = request["x-api-key"];
  const isCompressed = request[":path"] === "/echo.Echo/Compressed";
  const text = Buffer.from(`${request["grpc-accept-encoding"]} ${secret}`);
  const message = isCompressed ? frame(1, gzipSync(text)) : frame(0, text);
  const head = { ":status": 200, "content-type": "application/grpc", "grpc-encoding": "gzip" };
  stream.on("error", () => {});
  stream.respond(head, { waitForTrailers: true });
  stream.write(message.subarray(0, -9));
  setTimeout(() => stream.destroyed || stream.write(message.subarray(-9)), 50);
  stream.resume().on("end", () => stream.end());
  stream.on("wantTrailers", () =>
    stream.sendTrailers({
      "grpc-status": 0,
      "grpc-message": secret,
      "key-bin": Buffer.from(`x${secret}`).toString("base64"),
    }),
  );
}

function call(url) {
  const session = http2.connect(url.origin);
  const stream = session.request({
    ":method": "POST",
    ":path": url.pathname,
    "content-type": "application/grpc",
    "grpc-accept-encoding": "gzip",
    te: "trailers",
  });
  const got = { head: {}, body: "", trailers: {} };
  stream.write(frame(0, Buffer.from("hello")));
  stream.on("response", (head, flags) => {
    got.head = head;
    got.endsWithHead = Boolean(flags & http2.constants.NGHTTP2_FLAG_END_STREAM);
    if (head[":status"] !== 200) stream.end();
  });
  stream.on("trailers", (trailers) => (got.trailers = trailers));
  stream.on("data", (data) => {
    got.body += data.toString("latin1");
    if (got.body.length === 5 + got.body.charCodeAt(4)) stream.end();
  });
  stream.on("error", (error) => (got.error = error.code));
  stream.on("close", () => {
    console.log(JSON.stringify(got));
    session.destroy();
  });
}

if (role === "serve")
  http2
    .createSecureServer({ cert: readFileSync(certificate), key: readFileSync(key) })
    .on("stream", serve)
    .listen(Number(where), "0.0.0.0");
else call(new URL(where));
