// The REST API's page. Its requests use the reader's session.
const api = document.getElementById("api");
SwaggerUIBundle({
  domNode: api,
  url: api.dataset.schema,
  deepLinking: true,
  validatorUrl: null,
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-CSRFToken": api.dataset.csrf } }),
});
