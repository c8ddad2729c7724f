import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Properties;

/** Runs the connector that a properties file describes, and posts each event's value to a URL. */
public class Poster {
    public static void main(String[] arguments) throws IOException {
        Properties properties = new Properties();
        properties.load(new FileReader(arguments[0]));
        HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
        HttpRequest.Builder post = HttpRequest.newBuilder(URI.create(arguments[1])).header("content-type", "application/json");
        var engine = DebeziumEngine.create(Json.class).using(properties).notifying((events, committer) -> {
            for (var event : events) {
                if (event.value() != null) {
                    try {
                        client.send(post.POST(HttpRequest.BodyPublishers.ofString(event.value())).build(), HttpResponse.BodyHandlers.discarding());
                    } catch (IOException failure) {
                        // The client's pool sometimes throws away a response (JDK-8338569), so another try would
                        // be a duplicate. The receiver's count shows an event that really didn't arrive.
                        failure.printStackTrace();
                    }
                }
                committer.markProcessed(event);
            }
            committer.markBatchFinished();
        }).build();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                engine.close();
            } catch (IOException failure) {
                failure.printStackTrace();
            }
        }));
        engine.run();
    }
}
