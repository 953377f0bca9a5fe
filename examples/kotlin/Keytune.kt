// What a keyboard app does: pair, post text, start a run, follow it live, and download the model.
// It is written for OkHttp 4 and 5. To try it on Debian, whose OkHttp is older, add OkHttp3.kt:
//
//   sudo apt install kotlin libokhttp-java libandroid-json-org-java
//   JARS=/usr/share/java/okhttp.jar:/usr/share/java/okio.jar:/usr/share/java/json-android.jar
//   mkdir -p build && kotlinc examples/kotlin -cp $JARS -include-runtime -d build/example.jar
//   keytune serve --lan &
//   keytune pair --json    # its "uri" is what the QR code holds
//   java -cp build/example.jar:$JARS KeytuneKt 'keytune://pair?...' examples/messages.txt tuned.gguf

import java.io.File
import java.io.IOException
import java.net.Proxy
import java.net.URI
import java.net.URLDecoder
import java.security.DigestInputStream
import java.security.MessageDigest
import java.security.cert.Certificate
import java.security.cert.CertificateException
import java.security.cert.X509Certificate
import java.util.UUID
import java.util.concurrent.LinkedBlockingQueue
import java.util.concurrent.TimeUnit.MILLISECONDS
import java.util.concurrent.TimeUnit.SECONDS
import javax.net.ssl.HostnameVerifier
import javax.net.ssl.SSLContext
import javax.net.ssl.X509TrustManager
import kotlin.system.exitProcess
import okhttp3.*
import okio.BufferedSink
import org.json.JSONArray
import org.json.JSONObject

/** What the QR code of `keytune pair` holds. */
class Invitation(val urls: List<String>, val code: String, val fingerprint: String) {
    companion object {
        fun parse(uri: String): Invitation {
            val fields = uri.removePrefix("keytune://pair?").split("&")
                .groupBy({ it.substringBefore("=") }, { URLDecoder.decode(it.substringAfter("="), "UTF-8") })
            fun all(name: String) = requireNotNull(fields[name]) {
                "The URI has no $name. It must come from `keytune pair`, for a server started with --lan."
            }
            return Invitation(all("url"), all("code")[0], all("fingerprint")[0])
        }
    }
}

/** Keep both with the server's addresses and fingerprint: the token is shown only once. */
class Session(val id: String, val token: String)

/** Give it its id as it is typed. It is then stored once, however often it is sent. */
class Example(val text: String, val id: String = UUID.randomUUID().toString())

/** The server said no. It may have said how long to wait before asking again. */
class Refused(val status: Int, problem: JSONObject, val retryAfterMs: Long) :
    Exception(problem.optString("detail", "HTTP $status")) {
    /** Waiting will not help. The person must delete something, and the message says what. */
    val quotaFull = problem.optString("type") == "urn:keytune:quota-full"
}

/** Every call blocks, so make it from a worker, and from one at a time. Interrupt the thread to give up. */
class Keytune(urls: List<String>, fingerprint: String, private val patienceSeconds: Long = 60) {
    private var urls = urls // the last to answer comes first
    private val pin = Pin(fingerprint)
    private val tls = SSLContext.getInstance("TLS").apply { init(null, arrayOf(pin), null) }
    private val http = OkHttpClient.Builder()
        .sslSocketFactory(tls.socketFactory, pin)
        .hostnameVerifier(HostnameVerifier { _, peer -> pin.matches(peer.peerCertificates[0]) })
        .proxy(Proxy.NO_PROXY)
        .followRedirects(false)
        .connectTimeout(5, SECONDS)
        .readTimeout(120, SECONDS)
        .pingInterval(30, SECONDS) // a websocket would not otherwise notice that the network is gone
        .build()

    init {
        require(urls.isNotEmpty() && urls.all { URI(it).scheme == "https" }) { "An address is not https." }
    }

    /** A code works once. If the answer is lost, the next try is refused, and the owner makes a new code. */
    fun pair(code: String): Session {
        val answer = post("/v1/pair", null, JSONObject().put("code", code))
        return Session(answer.getString("id"), answer.getString("token"))
    }

    /** Gives the receipt. Once there is one, the app can drop these examples from its queue. */
    fun add(session: Session, examples: List<Example>): JSONObject {
        val items = JSONArray(examples.map { JSONObject().put("id", it.id).put("text", it.text) })
        return post("/v1/sessions/${session.id}/examples", session, JSONObject().put("examples", items))
    }

    /** Gives the id of the new run, or of the one that is pending. */
    fun train(session: Session, settings: JSONObject = JSONObject()): String =
        post("/v1/sessions/${session.id}/train", session, settings).getString("id")

    /** Reports each of the run's events once, wherever the connection breaks, and gives the last: `done`. */
    fun follow(session: Session, run: String, onEvent: (JSONObject) -> Unit): JSONObject {
        var after = 0L
        while (true) {
            val path = "/v1/sessions/${session.id}/events?after=$after"
            val inbox = retrying { url -> Inbox(request(url + path, session)) }
            try {
                for (event in generateSequence { inbox.next() }) {
                    after = event.getLong("seq")
                    if (event.getString("run") != run) continue
                    onEvent(event)
                    if (event.getString("type") == "done") return event
                }
            } finally {
                inbox.socket.cancel()
            }
            Thread.sleep(FIRST_WAIT_MS)
        }
    }

    /** `target` changes only when the whole model is on disk and has the right digest. */
    fun download(session: Session, target: File) {
        val part = File("$target.part")
        part.writeBytes(byteArrayOf()) // a bad path fails here, where it is not taken for a lost connection
        try {
            retrying { url ->
                send(request("$url/v1/sessions/${session.id}/model", session)).use { response ->
                    val digest = MessageDigest.getInstance("SHA-256")
                    part.outputStream().use { out ->
                        DigestInputStream(response.body!!.byteStream(), digest).copyTo(out)
                        out.fd.sync()
                    }
                    check(response.header("ETag") == "\"${hex(digest.digest())}\"") {
                        "The download does not match its digest. Download it again."
                    }
                }
            }
            if (!part.renameTo(target)) throw IOException("Cannot replace $target.")
        } finally {
            part.delete()
        }
    }

    /** Any route that takes and gives JSON, and is safe to repeat. */
    fun post(path: String, session: Session?, json: JSONObject): JSONObject = retrying { url ->
        val request = request(url + path, session).header("Content-Type", "application/json").post(Json(json))
        send(request).use { JSONObject(it.body!!.string()) }
    }

    private fun request(url: String, session: Session?) = Request.Builder().url(url).apply {
        if (session != null) header("Authorization", "Bearer ${session.token}")
    }

    private fun send(request: Request.Builder): Response {
        val response = http.newCall(request.build()).execute()
        return if (response.isSuccessful) response else throw response.use(::refusal)
    }

    /** Waits out lost connections and 429s, trying each address in turn. No Retry-After is cut short. */
    private fun <T> retrying(attempt: (url: String) -> T): T {
        // Lazy, so that it counts from the first failure, however long that attempt took.
        val deadline by lazy { System.nanoTime() + SECONDS.toNanos(patienceSeconds) }
        val strangers = mutableSetOf<String>()
        var wait = FIRST_WAIT_MS
        while (true) {
            var askedWait = 0L
            try {
                return attempt(urls[0])
            } catch (refused: Refused) {
                askedWait = refused.retryAfterMs
                if (refused.status != 429) throw refused
                if (MILLISECONDS.toNanos(askedWait) > deadline - System.nanoTime()) throw refused
            } catch (lost: IOException) {
                // On another network, one of the addresses may belong to someone else's server.
                if (generateSequence<Throwable>(lost) { it.cause }.any { it is CertificateException }) {
                    strangers += urls[0]
                }
                if (strangers.containsAll(urls) || System.nanoTime() > deadline) throw lost
                urls = urls.drop(1) + urls[0]
            }
            Thread.sleep(maxOf(wait, askedWait))
            wait = minOf(2 * wait, LONGEST_WAIT_MS)
        }
    }

    /** A websocket to read from. Making one waits until it is open, and throws if it cannot be. */
    private inner class Inbox(request: Request.Builder) {
        private val news = LinkedBlockingQueue<Any>()
        val socket = http.newWebSocket(request.build(), object : WebSocketListener() {
            override fun onOpen(webSocket: WebSocket, response: Response) = news.put(Unit)
            override fun onMessage(webSocket: WebSocket, text: String) = news.put(text)
            override fun onClosing(webSocket: WebSocket, code: Int, reason: String) = news.put(Unit)
            override fun onFailure(webSocket: WebSocket, t: Throwable, response: Response?) =
                news.put(if (response != null) refusal(response) else t)
        })

        init {
            try {
                (news.take() as? Throwable)?.let { throw it }
            } catch (interrupted: InterruptedException) {
                socket.cancel()
                throw interrupted
            }
        }

        /** Null once the connection has ended. */
        fun next() = (news.take() as? String)?.let { JSONObject(it) }
    }
}

private const val FIRST_WAIT_MS = 100L
private const val LONGEST_WAIT_MS = 5000L

/** Trusts one certificate, under any name. OkHttp's CertificatePinner would refuse a self-signed one. */
private class Pin(private val fingerprint: String) : X509TrustManager {
    fun matches(certificate: Certificate) =
        hex(MessageDigest.getInstance("SHA-256").digest(certificate.encoded)) == fingerprint

    override fun checkServerTrusted(chain: Array<X509Certificate>, authType: String) {
        if (!matches(chain[0])) throw CertificateException("The server has another certificate.")
    }

    override fun checkClientTrusted(chain: Array<X509Certificate>, authType: String): Unit =
        throw CertificateException()

    override fun getAcceptedIssuers() = emptyArray<X509Certificate>()
}

/** From OkHttp 4 on, `json.toString().toRequestBody()` does the same. */
private class Json(json: JSONObject) : RequestBody() {
    private val bytes = json.toString().toByteArray()
    override fun contentType(): MediaType? = null
    override fun contentLength() = bytes.size.toLong()
    override fun writeTo(sink: BufferedSink) {
        sink.write(bytes)
    }
}

private fun refusal(response: Response): Refused {
    val problem = runCatching { JSONObject(response.body!!.string()) }.getOrDefault(JSONObject())
    return Refused(response.code, problem, maxOf(0L, retryAfterMs(response.headers)))
}

/** It is in seconds, or a date. That counts from the response's own, since the two clocks may differ. */
private fun retryAfterMs(headers: Headers): Long {
    val seconds = headers["Retry-After"]?.toLongOrNull()
    if (seconds != null) return SECONDS.toMillis(seconds)
    val then = headers.getDate("Retry-After") ?: return 0
    return then.time - (headers.getDate("Date")?.time ?: System.currentTimeMillis())
}

private fun hex(bytes: ByteArray) = bytes.joinToString("") { "%02x".format(it) }

fun main(args: Array<String>) {
    try {
        require(args.size in 3..4) { "usage: KeytuneKt PAIRING_URI MESSAGES.txt OUT.gguf [SETTINGS_JSON]" }
        val examples = File(args[1]).readLines().map { Example(it) }
        val settings = JSONObject(args.getOrElse(3) { "{}" })
        val invitation = Invitation.parse(args[0])
        val keytune = Keytune(invitation.urls, invitation.fingerprint)
        val session = keytune.pair(invitation.code)

        for (batch in examples.chunked(1000)) println("${keytune.add(session, batch)["total"]} stored")

        val done = keytune.follow(session, keytune.train(session, settings)) { event ->
            val what = when (val type = event.getString("type")) {
                "step" -> "step ${event["step"]} of ${event["steps"]}"
                "status" -> event.getString("phase")
                else -> type
            }
            println("#${event["seq"]} $what")
        }
        check(done["status"] == "succeeded") { // a rejected run has a report instead of an error
            done.optJSONObject("report")?.getString("reason") ?: done.getString("error")
        }

        keytune.download(session, File(args[2]))
        println("Wrote ${args[2]}")
    } catch (error: Exception) {
        if (error is Refused && error.quotaFull) System.err.print("No room. ")
        System.err.println(error.message)
        exitProcess(1)
    }
    exitProcess(0) // OkHttp's idle threads would keep the JVM for another minute
}
