"""A cURL command, as browsers and Postman copy it. It is only ever read, never run."""
