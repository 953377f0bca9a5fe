// Only for OkHttp 3, which Debian has. From OkHttp 4 on these properties exist: leave this file out.

import okhttp3.Headers
import okhttp3.Response
import okhttp3.ResponseBody

val Response.code: Int get() = code()
val Response.headers: Headers get() = headers()
val Response.body: ResponseBody? get() = body()
