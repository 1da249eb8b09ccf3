// Plays a scene's beats to a build, records what it sends, and watches the stream rules.
// cocotb sets each scene up and drives the clock, the reset and AXI4-Lite; no Python runs per beat.
//
// Macros: DUT, IN_BITS, IN_USER, OUT_BITS and OUT_USER. INPUT_FLAGS, TRIGGER, TIMESTAMP,
// OUTPUT_CLOCK and ADDRESS_BITS say that the build has those ports, and PACKETS that it sends them.
`timescale 1ns / 1ps
module sparserx_bench;
  /*verilator tracing_off*/
  /*verilator public_flat_rw_on*/
  reg clk = 0, rst = 1, playing = 0, done = 0, enough = 0;
  reg [31:0] scene = 0, beats = 0, frames = 0, idle = 0, stall = 0, burst = 0, window = 0;
  reg [31:0] required = 0, alone = 0, timeout = 0, unstable = 0, unknown = 0, refused = 0;
  reg [31:0] lasts = 1, packet_bytes = 0, eager = 0;
`ifdef ADDRESS_BITS
  reg [`ADDRESS_BITS-1:0] s_axil_awaddr = 0, s_axil_araddr = 0;
  reg [31:0] s_axil_wdata = 0;
  reg [3:0] s_axil_wstrb = 0;
  reg s_axil_awvalid = 0, s_axil_wvalid = 0, s_axil_bready = 0;
  reg s_axil_arvalid = 0, s_axil_rready = 0;
  wire [31:0] s_axil_rdata;
  wire [1:0] s_axil_bresp, s_axil_rresp;
  wire s_axil_awready, s_axil_wready, s_axil_bvalid, s_axil_arready, s_axil_rvalid;
`endif
  /*verilator public_off*/

  reg [`IN_BITS-1:0] s_data = 0;
  reg s_valid = 0, s_last = 0, s_trigger = 0, m_ready = 0;
  wire [`OUT_BITS-1:0] m_data;
  reg [`IN_USER-1:0] s_user = 0;
  wire [`OUT_USER-1:0] m_user;
  wire s_ready, m_valid, m_last;
  reg [31:0] sent = 0, started = 0, ended = 0, quiet = 0, seen = 0, noise = 1;
  always @(posedge clk) noise <= noise * 32'd1664525 + 32'd1013904223;

`ifdef OUTPUT_CLOCK
  // The output's clock misses a quarter of the edges, at random. A reset takes some to cross.
  reg tick = 1;
  reg [4:0] crossing = 0;
  wire m_clk = clk & tick, settled = crossing == 0;
  always @(negedge clk) tick <= noise[13:12] != 0;
  always @(posedge clk) crossing <= rst ? 5'd31 : crossing - !settled;
`else
  wire tick = 1, settled = 1;
`endif
  wire leaves = m_valid && m_ready && tick;

  /*verilator tracing_on*/
  `DUT dut (
`ifdef INPUT_FLAGS
    .s_axis_tuser(s_user),
`endif
`ifdef TIMESTAMP
    .timestamp({4{started[7:0]}}),
`endif
`ifdef OUTPUT_CLOCK
    .m_clk(m_clk),
`endif
`ifdef TRIGGER
    .trigger(s_trigger),
`endif
`ifdef ADDRESS_BITS
    .s_axil_awaddr(s_axil_awaddr), .s_axil_awvalid(s_axil_awvalid), .s_axil_awready(s_axil_awready),
    .s_axil_wdata(s_axil_wdata), .s_axil_wstrb(s_axil_wstrb), .s_axil_wvalid(s_axil_wvalid),
    .s_axil_wready(s_axil_wready), .s_axil_bresp(s_axil_bresp), .s_axil_bvalid(s_axil_bvalid),
    .s_axil_bready(s_axil_bready), .s_axil_araddr(s_axil_araddr), .s_axil_arvalid(s_axil_arvalid),
    .s_axil_arready(s_axil_arready), .s_axil_rdata(s_axil_rdata), .s_axil_rresp(s_axil_rresp),
    .s_axil_rvalid(s_axil_rvalid), .s_axil_rready(s_axil_rready),
`endif
    .clk(clk), .rst(rst),
    .s_axis_tdata(s_data), .s_axis_tvalid(s_valid), .s_axis_tready(s_ready), .s_axis_tlast(s_last),
    .m_axis_tdata(m_data), .m_axis_tvalid(m_valid), .m_axis_tready(m_ready), .m_axis_tlast(m_last),
    .m_axis_tuser(m_user)
  );

  /*verilator tracing_off*/
`ifdef ADDRESS_BITS
  wire loading = s_axil_bvalid, bus_ready = s_axil_awready || s_axil_wready || s_axil_arready;
`else
  wire loading = 0, bus_ready = 0;
`endif

  // A line of a scene's input is {tuser, trigger, tlast, tdata}.
  // A line of its output is {clock, tuser, tlast, tdata}, with zeros above tuser to fill a byte.
  // A line of its starts is the clock in which the input was free for a frame.
  integer source = 0, record = 0, starts = 0, found = 0;
  reg [8*24-1:0] path;
  reg [`IN_BITS+`IN_USER+7:0] beat = 0;
  reg [63:0] clock = 0;
  reg was_playing = 0, between = 1;
`ifdef PACKETS
  // A packet tells only the number of its first pulse, so `ended` may lag. The bytes tell the end.
  reg [31:0] packets = 0, bodies = 0;
  reg [23:0] pulse = 0, first = 0;
  wire all_came = bodies == packet_bytes, too_many = packets > frames;
`else
  wire all_came = ended == frames, too_many = ended > frames;
`endif
  // The first `alone` frames go one at a time and are never stalled.
  wire lone = ended < alone;
  wire may_send = sent != beats && {24'b0, noise[31:24]} >= idle
    && !(between && (lone || window != 0) && started - ended >= (lone ? 1 : window));

  always @(posedge clk) begin
    was_playing <= playing;
    if (!playing || !was_playing) begin
      {clock, sent, started, ended, seen, quiet, done, enough, s_valid, s_trigger, m_ready} <= 0;
      between <= 1;
`ifdef PACKETS
      {packets, bodies} <= 0;
`endif
      if (playing) begin
        $sformat(path, "scene-%0d.in", scene);
        source = $fopen(path, "r");
        $sformat(path, "scene-%0d.out", scene);
        record = $fopen(path, "w");
        $sformat(path, "scene-%0d.starts", scene);
        starts = $fopen(path, "w");
      end else if (was_playing) begin
        $fclose(source);
        $fclose(record);
        $fclose(starts);
      end
    end else begin
      if (!s_valid || s_ready) begin
        s_valid <= may_send;
        if (may_send) begin
          found = $fscanf(source, "%h\n", beat);
          {s_user, s_trigger, s_last, s_data} <= beat[`IN_BITS+`IN_USER+1:0];
          sent <= sent + 1;
          between <= beat[`IN_BITS];
          if (between) started <= started + 1;
          if (between) $fwrite(starts, "%0d\n", clock);
        end else begin
          // What is on the wires between beats must not matter.
          {s_user, s_trigger, s_last, s_data} <= {~s_user, 1'b0, noise[15], ~s_data};
        end
      end
      m_ready <= settled
        && (lone || ({24'b0, noise[23:16]} >= stall && (clock[31:0] & burst) == 0));
      clock <= clock + 1;
      quiet <= (s_valid && s_ready) || leaves || loading ? 0 : quiet + 1;
      if (leaves) begin
        $fwrite(record, "%h\n", {clock, {(7 - `OUT_USER % 8){1'b0}}, m_user, m_last, m_data});
`ifdef PACKETS
        seen <= m_last ? 0 : seen + 1;
        if (seen >= 6 && seen < 9) pulse <= {m_data, pulse[23:8]};
        if (m_last) begin
          if (packets == 0) first <= pulse;
          ended <= {8'b0, packets == 0 ? 24'b0 : pulse - first} + 1;
          packets <= packets + 1;
          bodies <= bodies + seen - 15;
        end
`else
        // A frame of several codes has a tlast for each.
        if (m_last) seen <= seen + 1 == lasts ? 0 : seen + 1;
        if (m_last && seen + 1 == lasts) ended <= ended + 1;
`endif
      end
      enough <= done || ended >= required;
      // The wait after the last frame, and the limit on frames, catch a build that sends too much.
      done <= done || quiet >= timeout || too_many
        || (sent == beats && all_came && quiet >= 64 && !m_valid);
    end
  end

  wire [`OUT_BITS+`OUT_USER+1:0] offer = {m_valid, m_user, m_last, m_data};
  reg [`OUT_BITS+`OUT_USER+1:0] stalled_offer = 0;
  reg stalled = 0;
  always @(posedge clk) begin
    stalled <= m_valid && !leaves && !rst && settled;
    stalled_offer <= offer;
    if (stalled && offer !== stalled_offer) unstable <= unstable + 1;
    if (!rst && (^{offer, s_ready}) === 1'bx) unknown <= unknown + 1;
    if (rst && (s_ready || bus_ready)) eager <= eager + 1;
`ifdef TRIGGER
    if (!rst && !s_ready) refused <= refused + 1;
`endif
  end

`ifdef WAVES
  initial begin
    $dumpfile("dump.vcd");
    $dumpvars(1, dut);
  end
`endif
endmodule
