// A function URL must be sent its own Host, so the viewer's travels in another header.
// Whatever the viewer put in that header is overwritten.
function handler(event) {
  var request = event.request;
  var host = request.headers.host ? request.headers.host.value : "";
  request.headers["x-forwarded-host"] = { value: host.toLowerCase() };
  return request;
}
