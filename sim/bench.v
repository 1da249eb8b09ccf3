// Plays a scene's beats to a build, records what it sends, and watches the stream rules.
// cocotb sets each scene up and drives the clock, the reset and AXI4-Lite; no Python runs per beat.
//
// Macros: DUT, IN_BITS, OUT_BITS, and TRIGGER or ADDRESS_BITS where the build has those ports.
`timescale 1ns / 1ps
module sparserx_bench;
  /*verilator public_flat_rw_on*/
  reg clk = 0, rst = 1, playing = 0, done = 0, enough = 0;
  reg [31:0] scene = 0, beats = 0, frames = 0, idle = 0, stall = 0, burst = 0, window = 0;
  reg [31:0] required = 0, alone = 0, timeout = 0, unstable = 0, unknown = 0, refused = 0;
  reg [31:0] lasts = 1;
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
  wire [3:0] m_user;
  wire s_ready, m_valid, m_last;

  `DUT dut (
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

`ifdef ADDRESS_BITS
  wire loading = s_axil_bvalid;
`else
  wire loading = 0;
`endif

  reg [31:0] noise = 1;
  always @(posedge clk) noise <= noise * 32'd1664525 + 32'd1013904223;

  // A line of a scene's input is {6'b0, trigger, tlast, tdata}.
  // A line of its output is {clock, 3'b0, tuser, tlast, tdata}.
  // A line of its starts is the clock in which the input was free for a frame.
  integer source = 0, record = 0, starts = 0, found = 0;
  reg [8*24-1:0] path;
  reg [`IN_BITS+7:0] beat = 0;
  reg [63:0] clock = 0;
  reg [31:0] sent = 0, started = 0, ended = 0, quiet = 0, seen = 0;
  reg was_playing = 0, between = 1;
  // The first `alone` frames go one at a time and are never stalled.
  wire lone = ended < alone;
  wire may_send = sent != beats && {24'b0, noise[31:24]} >= idle
    && !(between && (lone || window != 0) && started - ended >= (lone ? 1 : window));

  always @(posedge clk) begin
    was_playing <= playing;
    if (!playing || !was_playing) begin
      {clock, sent, started, ended, seen, quiet, done, enough, s_valid, s_trigger, m_ready} <= 0;
      between <= 1;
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
          {s_trigger, s_last, s_data} <= beat[`IN_BITS+1:0];
          sent <= sent + 1;
          between <= beat[`IN_BITS];
          if (between) started <= started + 1;
          if (between) $fwrite(starts, "%0d\n", clock);
        end else begin
          // What is on the wires between beats must not matter.
          {s_trigger, s_last, s_data} <= {1'b0, noise[15], ~s_data};
        end
      end
      m_ready <= lone || ({24'b0, noise[23:16]} >= stall && (clock[31:0] & burst) == 0);
      clock <= clock + 1;
      quiet <= (s_valid && s_ready) || (m_valid && m_ready) || loading ? 0 : quiet + 1;
      if (m_valid && m_ready) begin
        $fwrite(record, "%h\n", {clock, 3'b0, m_user, m_last, m_data});
        // A frame of several codes has a tlast for each.
        if (m_last) seen <= seen + 1 == lasts ? 0 : seen + 1;
        if (m_last && seen + 1 == lasts) ended <= ended + 1;
      end
      enough <= done || ended >= required;
      // The wait after the last frame, and the limit on frames, catch a build that sends too much.
      done <= done || quiet >= timeout || ended > frames
        || (sent == beats && ended == frames && quiet >= 64 && !m_valid);
    end
  end

  wire [`OUT_BITS+5:0] offer = {m_valid, m_user, m_last, m_data};
  reg [`OUT_BITS+5:0] stalled_offer = 0;
  reg stalled = 0;
  always @(posedge clk) begin
    stalled <= m_valid && !m_ready && !rst;
    stalled_offer <= offer;
    if (stalled && offer !== stalled_offer) unstable <= unstable + 1;
    if (!rst && (^{offer, s_ready}) === 1'bx) unknown <= unknown + 1;
`ifdef TRIGGER
    if (!rst && !s_ready) refused <= refused + 1;
`endif
  end

`ifdef WAVES
  initial begin
    $dumpfile("dump.vcd");
    $dumpvars(0, dut);
  end
`endif
endmodule
