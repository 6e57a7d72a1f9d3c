//! Base 64 and XDR, which are in libraries beside libc.

calls! {
    #[apart] [__b64_ntop][](from, size, to) -> Int(length) => reads(from, size), writes(to, length + 1);
    #[apart] [__b64_pton][](string, to) -> Int(length) => own_text(string), writes(to, length);

    #[apart] [xdrmem_create][](stream, buffer, size, direction) -> Nothing
        => writes(stream, XDR), encodes_into(buffer, narrow(size), direction);
    #[apart] [xdrrec_create xdrstdio_create][](stream) -> Nothing => writes(stream, XDR);
    #[apart] [xdr_char xdr_u_char xdr_int8_t xdr_uint8_t][](stream, value) => codes(stream, value, 1);
    #[apart] [xdr_short xdr_u_short xdr_int16_t xdr_uint16_t][](stream, value) => codes(stream, value, SHORT);
    #[apart] [xdr_bool xdr_enum xdr_float xdr_int xdr_u_int xdr_int32_t xdr_uint32_t][](stream, value)
        => codes(stream, value, INT);
    #[apart] [xdr_double xdr_long xdr_u_long xdr_hyper xdr_u_hyper xdr_longlong_t xdr_u_longlong_t
        xdr_quad_t xdr_u_quad_t xdr_int64_t xdr_uint64_t][](stream, value) => codes(stream, value, WORD);
    #[apart] [xdr_opaque][](stream, value, size) => codes(stream, value, narrow(size));
    #[apart] [xdr_bytes][](stream, place, count) => codes_bytes(stream, place, count);
    #[apart] [xdr_string][](stream, place) => codes_text(stream, place);
}
