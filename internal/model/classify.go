package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Providers agree on little but the status, so their codes and words decide the rest.
var (
	saysTooLong = regexp.MustCompile(`context[ _](length|window|size|limit)|(prompt|input) is too long|request_too_large|maximum prompt length|input token count.*exceeds|exceeded model token limit|reduce the length`)
	saysQuota   = regexp.MustCompile(`insufficient[ _](quota|balance|credits|funds)|billing_|credit balance|(spend|usage)[ _]limit|quota_exceeded`)
	saysMissing = regexp.MustCompile(`model_not_found|model_decommissioned|(unknown|invalid|no such) model|not a valid model|model\b.{0,100}(not found|not exist)`)
	saysBadKey  = regexp.MustCompile(`api[ _]key (is )?(not valid|invalid)|(invalid|incorrect)[ _]api[ _]key`)
	saysAccount = regexp.MustCompile(`\b(account|organization|workspace|api key)\b`)
	saysModel   = regexp.MustCompile(`model|claude-|gpt-|gemini-|rate limit reached for \S+ in `)
	saysWait    = regexp.MustCompile(`(?:try again|retry) in ((?:[\d.]+(?:ms|h|m|s))+)`)
)

// streamStatus gives the status that goes with a code, for an error inside a stream.
var streamStatus = map[string]int{
	"invalid_request_error": 400, "invalid_prompt": 400, "authentication_error": 401, "invalid_api_key": 401,
	"billing_error": 402, "permission_error": 403, "not_found_error": 404, "model_not_found": 404,
	"request_too_large": 413, "rate_limit_error": 429, "rate_limit_exceeded": 429,
}

// classify reads a provider's error. The status is zero for one inside a stream.
func classify(status int, header http.Header, body []byte) *Error {
	var decoded any
	_ = json.Unmarshal(body, &decoded) // A body that is not JSON is itself the message.
	message, codes := describe(decoded)
	failure := &Error{Status: status, Message: cmp.Or(message, strings.TrimSpace(string(body)), http.StatusText(status))}
	for _, code := range codes {
		if number, err := strconv.Atoi(code); status == 0 && err == nil && number >= 400 && number < 600 {
			status = number
		}
		status = cmp.Or(status, streamStatus[code])
	}
	words := strings.ToLower(strings.Join(codes, " ") + " " + failure.Message)

	switch {
	case status == http.StatusPaymentRequired || status < 500 && saysQuota.MatchString(words):
		failure.Class, failure.AccountWide = Quota, !saysModel.MatchString(words)
	case status == http.StatusTooManyRequests:
		failure.Class, failure.AccountWide = RateLimited, saysAccount.MatchString(words) && !saysModel.MatchString(words)
	case status == http.StatusRequestEntityTooLarge || saysTooLong.MatchString(words):
		failure.Class = ContextTooLong
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict:
		failure.Class = Passing
	case status == http.StatusNotFound || status != http.StatusUnauthorized && saysMissing.MatchString(words):
		failure.Class = ModelMissing
	case status == http.StatusUnauthorized || status == http.StatusForbidden || saysBadKey.MatchString(words):
		failure.Class = Auth
	case status == 0:
		failure.Class = Passing
	default:
		failure.Class = Rejected
	}

	failure.RetryAfter = retryAfter(header)
	if failure.RetryAfter == 0 && status == http.StatusTooManyRequests {
		failure.RetryAfter = limitReset(header)
	}
	if match := saysWait.FindStringSubmatch(words); failure.RetryAfter == 0 && match != nil {
		failure.RetryAfter = delay(match[1])
	}
	return failure
}

// describe finds the message and the codes, most exact first, in a decoded error body.
func describe(body any) (message string, codes []string) {
	switch body := body.(type) {
	case string:
		return body, nil
	case []any:
		if len(body) > 0 {
			return describe(body[0])
		}
	case map[string]any:
		for _, key := range []string{"response", "error", "message", "detail", "details"} {
			inner, innerCodes := describe(body[key])
			message, codes = cmp.Or(message, inner), append(codes, innerCodes...)
		}
		for _, key := range []string{"error_code", "code", "type"} {
			if code := body[key]; code != nil {
				codes = append(codes, fmt.Sprint(code))
			}
		}
	}
	return message, codes
}

func retryAfter(header http.Header) time.Duration {
	return cmp.Or(delay(header.Get("Retry-After-Ms")+"ms"), delay(header.Get("Retry-After")))
}

// limitReset is the time until the last of the spent limits is full again or,
// if none is wholly spent, until the first limit is.
func limitReset(header http.Header) time.Duration {
	var spent, soonest time.Duration
	for name := range header {
		name = strings.ToLower(name)
		if !strings.Contains(name, "ratelimit") || !strings.Contains(name, "reset") {
			continue
		}
		wait := delay(header.Get(name))
		if header.Get(strings.Replace(name, "reset", "remaining", 1)) == "0" {
			spent = max(spent, wait)
		}
		if wait > 0 && (soonest == 0 || wait < soonest) {
			soonest = wait
		}
	}
	return cmp.Or(spent, soonest)
}

// delay reads a wait given as seconds, a duration, a date or a Unix time. It is zero for anything else.
func delay(value string) time.Duration {
	const firstUnixSecond, firstUnixMilli = 1e9, 1e12
	var wait time.Duration
	if number, err := strconv.ParseInt(value, 10, 64); err == nil && number >= firstUnixMilli {
		wait = time.Until(time.UnixMilli(number))
	} else if err == nil && number >= firstUnixSecond {
		wait = time.Until(time.Unix(number, 0))
	} else if _, err := strconv.ParseFloat(value, 64); err == nil {
		wait, _ = time.ParseDuration(value + "s")
	} else if date, err := http.ParseTime(value); err == nil {
		wait = time.Until(date)
	} else if date, err := time.Parse(time.RFC3339, value); err == nil {
		wait = time.Until(date)
	} else {
		wait, _ = time.ParseDuration(value)
	}
	return max(wait, 0)
}
