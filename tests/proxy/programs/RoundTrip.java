// RoundTrip FILE_URL DIGEST_URL SOCKET_URL: downloads a file, posts it, sends the answer through a
// WebSocket, and prints what comes back.
import java.net.URI;
import java.net.http.*;
import java.util.concurrent.*;

class RoundTrip {
    public static void main(String[] urls) throws Exception {
        var client = HttpClient.newHttpClient();
        var get = HttpRequest.newBuilder(URI.create(urls[0])).build();
        var data = client.send(get, HttpResponse.BodyHandlers.ofByteArray()).body();
        var post = HttpRequest.newBuilder(URI.create(urls[1]))
            .POST(HttpRequest.BodyPublishers.ofByteArray(data)).build();
        var digest = client.send(post, HttpResponse.BodyHandlers.ofString()).body();

        var echo = new CompletableFuture<String>();
        var listener = new WebSocket.Listener() {
            public CompletionStage<?> onText(WebSocket socket, CharSequence text, boolean isLast) {
                echo.complete(text.toString());
                return null;
            }
        };
        var socket = client.newWebSocketBuilder().buildAsync(URI.create(urls[2]), listener).get();
        socket.sendText(digest, true);
        System.out.println(echo.get());
    }
}
