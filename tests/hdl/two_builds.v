// A front end, a link that damages some bytes, and a core on another clock.
`timescale 1ns / 100ps
module two_builds;
  parameter SAMPLES = 1, SENSOR_HALF = 5, SOLVER_HALF = 7, CLOCKS = 1;
  reg sensor_clk = 0, solver_clk = 0, sensor_rst = 1, solver_rst = 1;
  always #(SENSOR_HALF) sensor_clk = !sensor_clk;
  always #(SOLVER_HALF + 0.3) solver_clk = !solver_clk;
  always @(posedge sensor_clk) sensor_rst <= 0;
  always @(posedge solver_clk) solver_rst <= 0;

  // {tlast, tdata}, and for each byte on the link {lose, insert, the bits to flip}.
  reg [32:0] samples [0:SAMPLES-1];
  reg [9:0] faults [0:4095];
  initial $readmemh("samples.hex", samples);
  initial $readmemh("faults.hex", faults);

  integer sent = 0, carried = 0;
  reg inserted = 0;
  wire sensor_ready, link_valid, link_ready, out_valid;
  wire [7:0] link_byte, out_byte;
  wire [31:0] frames, drops, saturations;
  wire [9:0] fault = faults[carried];
  wire inserting = fault[8] && !inserted;
  wire [7:0] arriving = inserting ? 8'hb5 : link_byte ^ fault[7:0];

  sensor sensor (
    .clk(sensor_clk), .rst(sensor_rst), .m_clk(solver_clk),
    .s_axis_tdata(samples[sent % SAMPLES][31:0]), .s_axis_tlast(samples[sent % SAMPLES][32]),
    .s_axis_tvalid(sent < SAMPLES), .s_axis_tready(sensor_ready),
    .m_axis_tdata(link_byte), .m_axis_tvalid(link_valid), .m_axis_tready(link_ready && !inserting)
  );
  solver solver (
    .clk(solver_clk), .rst(solver_rst),
    .s_axis_tdata(arriving), .s_axis_tlast(1'b0),
    .s_axis_tvalid(link_valid && !fault[9]), .s_axis_tready(link_ready),
    .m_axis_tdata(out_byte), .m_axis_tvalid(out_valid), .m_axis_tready(1'b1),
    .frame_count(frames), .drop_count(drops), .saturation_count(saturations)
  );

  always @(posedge sensor_clk) if (sensor_ready && sent < SAMPLES) sent <= sent + 1;
  always @(posedge solver_clk) begin
    if (link_valid && link_ready) begin
      inserted <= inserting;
      carried <= carried + !inserting;
      if (!fault[9]) $display("link %h", arriving);
    end
    if (out_valid) $display("out %h", out_byte);
  end
  initial begin
    repeat (CLOCKS) @(posedge solver_clk);
    $display("counts %0d %0d %0d", frames, drops, saturations);
    $finish;
  end
endmodule
