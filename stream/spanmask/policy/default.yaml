# Every policy starts from this one. docs/policy.md explains the sections.
unlisted: scan

# With `unlisted: scan` these save work. Otherwise they are the allowlist.
fields:
  # The span itself.
  $.name|event_name|trace_state: scan
  $.events|scope.name: scan
  $.status|error|prompt|completion|body: scan
  $.args|output|input|result: open
  $.trace_id|span_id|parent_id|parent_span_id|traceId|spanId|parentSpanId|seq|kind|tool: keep
  $.start_time|end_time|timestamp|duration_ms|severity_text|schema_url: keep
  $.context.trace_id|span_id: keep
  $.scope.version|schema_url: keep
  $.events.timestamp|time: keep
  $.links.trace_state: scan
  spanmask.key_id|policy|scope: keep

  # OpenTelemetry's conventions.
  service.name|namespace|version|instance: keep
  telemetry|deployment: keep
  error|exception.type: keep
  exception.message|stacktrace: scan
  http.method|status_code|route: keep
  http.request|response.method|status_code: keep
  http.url: scan
  url.full|path: scan
  session.id: keep
  gen_ai.system|usage|provider|operation: keep
  gen_ai.request.model|max_tokens|temperature|top_p|top_k|stream|seed: keep
  gen_ai.response.id|model|finish_reasons: keep
  gen_ai.agent|conversation.id: keep
  gen_ai.agent.name: keep
  gen_ai.tool.name|type: keep
  gen_ai.tool.call.id: keep
  gen_ai.tool.call.arguments|result: open
  gen_ai.input|output.messages: scan
  gen_ai.system_instructions|prompt|completion: scan

  # Instrumentation libraries' own keys.
  openinference|traceloop.span.kind: keep
  llm.model_name|provider|system|token_count|usage: keep
  llm.input_messages|output_messages: scan
  tool.name: keep
  input|output.mime_type: keep
  input|output.value: open
  traceloop.entity|workflow.name: keep
  traceloop.entity.input|output: open
  langfuse.observation.type|level|usage_details: keep
  langfuse.observation.input|output: open
  ai.model|usage|operationId: keep
  ai.toolCall.id|name: keep
  ai.toolCall.args|result: open
  ai.prompt: scan
  ai.response.text|toolCalls: scan
  ai.response.finishReason: keep
  llm.finish_reason: keep
  llm.openai.messages|choices: scan
  pydantic_ai.all_messages: scan
  final_result: scan

  # Conversations and outcomes inside the fields that are opened.
  input|output.value.messages|choices|generations|role|tool_calls|status|error: scan
  langfuse.observation.input|output.messages|choices|role|content|tool_calls|status|error: scan
  $.output|result.status|error: scan
  gen_ai.tool.call.result.status|error: scan
  ai.toolCall.result.status|error: scan

# A field whose name ends like this holds that kind, unless its value cannot be one.
names:
  account: [account id, account number, account no, account num, account ref, acct id, acct no, acct number,
    kontonummer]
  order: [order id, order number, order no, order num, order code, order ref, order reference, bestellnummer]
  user_id: [user id, user name, enduser id, customer id, customer number, customer no, member id, member number,
    patient id, employee id, subscriber id, login id, screen name, distinct id, mrn, kundennummer]
  email: [email, email address, mail]
  phone: [phone, phone number, phone no, telephone, tel, mobile, mobile number, cell, cellphone, fax, msisdn,
    contact number, whatsapp, telefon, telefono, telefone]
  person: [full name, first name, last name, middle name, given name, family name, maiden name, legal name, surname,
    forename, nickname, fname, lname, real name, preferred name, birth name, name first, name last, name middle,
    name given, name family, name full, name on card, cardholder, customer name, contact name, holder name,
    recipient name, sender name, patient name, passenger name, guest name, employee name, member name, person name,
    buyer name, payee name, beneficiary name, billing name, shipping name, address name, driver name, student name,
    traveler name, traveller name, applicant name, care of, vorname, nachname, prenom, apellido, cognome]
  address: [address, addr, address line, street, street name, house number, city, town, locality, suburb, postcode,
    postal code, zip, zip code, ship to, bill to, deliver to, birthplace, place of birth, plz, strasse, adresse,
    direccion, endereco, indirizzo, cep, pincode]
  dob: [dob, date of birth, birth date, birthday, born, born on, birth, geburtsdatum, date de naissance,
    fecha de nacimiento]
  card: [card number, card no, card num, credit card, debit card, cc number, cc num, =pan]
  iban: [iban]
  national_id: [ssn, social security number, national id, national insurance number, nino, passport, passport number,
    passport no, tax id, tax number, drivers license, driver license, driving licence, license number,
    licence number, nhs number, aadhaar, cpf, dni, pesel, bsn]
  ip: [ip, ip address, ip addr, remote addr, client address, forwarded for]
  secret: [password, passwd, pwd, =pw, =pass, secret token, account key,
    passphrase, passcode, secret, secret key, api key, access key, private key,
    signing key, encryption key, subscription key, access token, refresh token, id token, auth token, api token,
    bearer token, session token, security token, csrf token, authorization, cookie, credential, cvv, cvc,
    security code, =pin, otp, security answer]
  os_user: [process owner]
  # These skip the recogniser, but not the patterns.
  keep: [tool name, function name, model name, agent name, product name, item name, service name, class name,
    server address, peer address, host address, local address, finish reason, user agent, page token,
    continuation token]

# The same, but only when the value clearly is one: `customer: Jane Doe`, not `customer: returning`.
hints:
  person: [user, user name, display name, customer, holder, recipient, sender, author, owner, contact, passenger,
    patient, guest, assignee, requester, reporter, employee, manager, payee, beneficiary, signed by, created by,
    updated by, approved by, assigned to, attn, author name, owner name, client name]
  user_id: [user, login, customer, =uid, handle]
  account: [account, acct]
  order: [=order, purchase order, sales order]
  address: [=line]
  card: [card, =cc]
  secret: [token, =key, =auth, signature, =sig, =code]
  keep: [id, uuid, type, role, kind, status, level, code, method, model, provider, version, format, mime type,
    encoding, language, locale, currency, country, state, province, region, timezone, fingerprint, hash, sku,
    =pattern, length, at,
    =required, =enum, =ref, =title, =description, =label]

# Patterns of these kinds do not apply to a field whose name ends like this.
never:
  ip: [version, release, build, revision, firmware, oid]
  card: [tracking, tracking number, tracking no, tracking id, tracking code, awb, imei, ean, gtin, isbn, barcode]
  phone: [tracking, tracking number, tracking no, tracking id, tracking code, awb, imei, ean, gtin, isbn, barcode,
    version]
  dob: [date, at, time, timestamp, since, created, updated, published, released]
